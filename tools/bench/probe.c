/* Runs the bundle named `model` on the bytes of input.inc. Prints the stack's peak in bytes, the
 * second run's instructions under QEMU's -icount shift=0, and the bytes of its output. */
#include "board.h"
#include "model.h"

extern char bss_end[], stack_top[];

static _Alignas(8) const uint8_t input[] = {
#include "input.inc"
};
static _Alignas(8) uint8_t output[OUTPUT_BYTES];
static _Alignas(8) uint8_t arena[MODEL_ARENA_BYTES + 64];

enum { kUntouched = 0xa5, kOverrunStatus = 97 };

#ifdef __riscv

static uint32_t instructions(void) {
  uint32_t count;
  __asm__ volatile(".option push\n .option arch, +zicsr\n csrr %0, minstret\n .option pop"
                   : "=r"(count));
  return count;
}
static uint32_t start;
static void begin_count(void) { start = instructions(); }
static uint32_t end_count(void) { return instructions() - start; }

#else

static volatile struct {
  uint32_t control, reload, value;
}* const systick = (void*)0xe000e010;
enum { kMostTicks = 0xffffff, kCountWithCpuClock = 5, kHasWrapped = 1 << 16 };
static uint32_t start, ticks_per_million;

static uint32_t ticks_of_loop(uint32_t turns) {
  const uint32_t before = systick->value;
  __asm__ volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
  return before - systick->value;
}

/* A trace of the run lies between these two. */
__attribute__((noinline)) static void begin_count(void) {
  systick->reload = kMostTicks;
  systick->control = kCountWithCpuClock;
  ticks_of_loop(1000);
  ticks_per_million = ticks_of_loop(500000);
  (void)systick->control;
  start = systick->value;
}

/* Without floats, whose functions would count as the model's. */
__attribute__((noinline)) static uint32_t end_count(void) {
  uint32_t rest = start - systick->value;
  if ((systick->control & kHasWrapped) != 0 || ticks_per_million == 0) return 0;
  uint32_t count = 0;
  for (int digit = 0; digit <= 6; ++digit, rest = rest % ticks_per_million * 10)
    count = count * 10 + rest / ticks_per_million;
  return count;
}

#endif

static void print(int32_t number) {
  board_print_number(number);
  board_print(" ");
}

int main(void) {
  volatile char* low = bss_end;
  for (const char* end = (char*)__builtin_frame_address(0) - 256; low < end; ++low)
    *low = kUntouched;
  for (unsigned i = 0; i < sizeof(arena); ++i) arena[i] = kUntouched;

  int error = model_init(arena, MODEL_ARENA_BYTES);
  if (error == 0) error = model_run((const void*)input, (void*)output); /* it may prepare too */
  begin_count();
  if (error == 0) error = model_run((const void*)input, (void*)output);
  const uint32_t count = end_count();
  if (error != 0) return error;
  for (unsigned i = MODEL_ARENA_BYTES; i < sizeof(arena); ++i) {
    if (arena[i] != kUntouched) return kOverrunStatus;
  }

  for (low = bss_end; *low == (char)kUntouched;) ++low;
  print(stack_top - low);
  print((int32_t)count);
  for (unsigned i = 0; i < sizeof(output); ++i) print(output[i]);
  return 0;
}
