/* Start-up code for Cortex-M and RV32, and semihosting. It runs no constructors, and has no heap.
 */
#include "board.h"

#include <string.h>

enum { kOpen = 0x01, kWriteText = 0x04, kRead = 0x06, kExitWithStatus = 0x20 };
enum { kAsBinary = 1, kApplicationExit = 0x20026, kFaultStatus = 99 };

/* From board.ld. */
extern char data_in_flash[], data_begin[], data_end[], bss_end[], stack_top[];

int main(void);

static uint32_t ask_host(uint32_t operation, const void* argument) {
#ifdef __riscv
  register uint32_t result __asm__("a0") = operation;
  register const void* given __asm__("a1") = argument;
  __asm__ volatile(
      ".balign 16\n .option push\n .option norvc\n"
      "slli zero, zero, 0x1f\n ebreak\n srai zero, zero, 7\n .option pop"
      : "+r"(result)
      : "r"(given)
      : "memory");
#else
  register uint32_t result __asm__("r0") = operation;
  register const void* given __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(given) : "memory");
#endif
  return result;
}

static void leave(int status) {
  const uint32_t block[] = {kApplicationExit, (uint32_t)status};
  ask_host(kExitWithStatus, block);
}

int board_open(const char* path) {
  const uint32_t block[] = {(uint32_t)path, kAsBinary, strlen(path)};
  return (int)ask_host(kOpen, block);
}

uint32_t board_read(int file, void* to, uint32_t bytes) {
  const uint32_t block[] = {(uint32_t)file, (uint32_t)to, bytes};
  const uint32_t missing = ask_host(kRead, block);
  return missing <= bytes ? bytes - missing : 0;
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

__attribute__((used)) static void on_reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  /* The FPU is off at first, and Helium with it. */
  *(volatile uint32_t*)0xe000ed88 |= 0xfU << 20;
  __asm__ volatile("dsb\n isb" : : : "memory");
#endif
  memcpy(data_begin, data_in_flash, (size_t)(data_end - data_begin));
  memset(data_end, 0, (size_t)(bss_end - data_end));
  leave(main());
}

__attribute__((used, aligned(4))) static void on_fault(void) { leave(kFaultStatus); }

#ifdef __riscv
/* The bit in mstatus turns on the FPU, if there is one. */
__asm__(
    ".pushsection .vectors, \"ax\"\n .option push\n .option arch, +zicsr\n"
    "la sp, stack_top\n la t0, on_fault\n csrw mtvec, t0\n li t0, 1 << 13\n csrs mstatus, t0\n"
    "tail on_reset\n .option pop\n .popsection");
#else
__attribute__((section(".vectors"), used)) static const struct {
  void* stack;
  void (*reset)(void);
  void (*non_maskable_interrupt)(void);
  void (*hard_fault)(void);
} vectors = {stack_top, on_reset, on_fault, on_fault};
#endif
