/* Runs the bundle named `model` on the bytes of input.inc. Prints the stack's peak in bytes, the
 * run's instructions under QEMU's -icount shift=0, and the output's bytes. */
#include "board.h"
#include "model.h"

extern char bss_end[], stack_top[];

static _Alignas(8) const uint8_t input[] = {
#include "input.inc"
};
static _Alignas(8) uint8_t output[OUTPUT_BYTES];
static _Alignas(8) uint8_t arena[MODEL_ARENA_BYTES];

static volatile struct {
  uint32_t control, reload, value;
}* const systick = (void*)0xe000e010;

enum { kUntouched = 0xa5, kMostTicks = 0xffffff, kCountWithCpuClock = 5, kHasWrapped = 1 << 16 };

static void print(int32_t number) {
  board_print_number(number);
  board_print(" ");
}

static uint32_t ticks_of_loop(uint32_t turns) {
  const uint32_t start = systick->value;
  __asm__ volatile("1: subs %0, #1\n bne 1b" : "+r"(turns) : : "cc");
  return start - systick->value;
}

int main(void) {
  volatile char* low = bss_end;
  for (const char* end = (char*)__builtin_frame_address(0) - 256; low < end; ++low)
    *low = kUntouched;

  int error = model_init(arena, sizeof(arena));
  if (error == 0) error = model_run((const void*)input, (void*)output); /* it prepares too */
  systick->reload = kMostTicks;
  systick->control = kCountWithCpuClock;
  ticks_of_loop(1000);
  const uint32_t ticks_per_million = ticks_of_loop(500000);
  (void)systick->control;
  const uint32_t start = systick->value;
  if (error == 0) error = model_run((const void*)input, (void*)output);
  const uint32_t ticks = start - systick->value;
  if (error != 0) return error;
  if ((systick->control & kHasWrapped) != 0) return 98;

  for (low = bss_end; *low == kUntouched;) ++low;
  print(stack_top - low);
  print((int32_t)((float)ticks / (float)ticks_per_million * 1e6F));
  for (unsigned i = 0; i < sizeof(output); ++i) print(output[i]);
  return 0;
}
