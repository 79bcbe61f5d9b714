/* Start-up code, and output by semihosting. It runs no constructors, and has no heap. */
#include "board.h"

#include <string.h>

enum { kWriteText = 0x04, kExitWithStatus = 0x20, kApplicationExit = 0x20026, kFaultStatus = 99 };

/* From board.ld. */
extern char data_in_flash[], data_begin[], data_end[], bss_end[], stack_top[];

int main(void);

static void ask_host(uint32_t operation, const void* argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void leave(int status) {
  const uint32_t block[] = {kApplicationExit, (uint32_t)status};
  ask_host(kExitWithStatus, block);
}

void board_print(const char* text) { ask_host(kWriteText, text); }

void board_print_number(int32_t number) {
  char text[12] = {0};
  char* first = text + sizeof(text) - 1;
  uint32_t rest = number < 0 ? 0U - (uint32_t)number : (uint32_t)number;
  do {
    *--first = (char)('0' + rest % 10);
  } while ((rest /= 10) != 0);
  if (number < 0) *--first = '-';
  board_print(first);
}

static void on_reset(void) {
  memcpy(data_begin, data_in_flash, (size_t)(data_end - data_begin));
  memset(data_end, 0, (size_t)(bss_end - data_end));
  leave(main());
}

static void on_fault(void) { leave(kFaultStatus); }

__attribute__((section(".vectors"), used)) static const struct {
  void* stack;
  void (*reset)(void);
  void (*non_maskable_interrupt)(void);
  void (*hard_fault)(void);
} vectors = {stack_top, on_reset, on_fault, on_fault};
