/* Calls three bundles as firmware written for the first release does, and prints the results. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#include "levels.h"
#include "methods.h"
#include "stateful.h"

static uint64_t arena[(LEVELS_ARENA_BYTES + METHODS_ARENA_BYTES + STATEFUL_ARENA_BYTES) / 8];

static void print(const float* numbers, int count) {
  for (int i = 0; i < count; ++i) printf("%.9g ", numbers[i]);
  printf("\n");
}

static int call_levels(const float* x) {
  int8_t input[LEVELS_INPUT_0_COUNT];
  int8_t output[LEVELS_OUTPUT_0_COUNT];
  float y[LEVELS_OUTPUT_0_COUNT];
  for (int i = 0; i < LEVELS_INPUT_0_COUNT; ++i)
    input[i] = (int8_t)(lroundf(x[i] / LEVELS_INPUT_0_SCALE) + LEVELS_INPUT_0_ZERO_POINT);
  if (levels_init(arena, LEVELS_ARENA_BYTES) != 0 || levels_run(input, output) != 0) return 1;
  for (int i = 0; i < LEVELS_OUTPUT_0_COUNT; ++i)
    y[i] = (float)(output[i] - LEVELS_OUTPUT_0_ZERO_POINT) * LEVELS_OUTPUT_0_SCALE;
  print(y, LEVELS_OUTPUT_0_COUNT);
  return 0;
}

static int call_methods(const float* x) {
  const int32_t shape[1] = {3};
  int32_t result_shape[1];
  float y[METHODS_TWICE_OUTPUT_0_COUNT];
  if (methods_init(arena, METHODS_ARENA_BYTES) != 0) return 1;
  if (methods_run_twice(x, shape, y, result_shape) != 0) return 1;
  print(y, result_shape[0]);
  if (methods_run(x, y) != 0) return 1;
  print(y, METHODS_OUTPUT_0_COUNT);
  return 0;
}

static int call_stateful(const float* x) {
  float y[STATEFUL_OUTPUT_0_COUNT];
  if (stateful_init(arena, 0) != 6 || stateful_error()[0] == '\0') return 1;
  if (stateful_init(arena, sizeof(arena)) != 0 || stateful_run(x, NULL) != 0) return 1;
  stateful_reset();
  if (stateful_run(x, NULL) != 0 || stateful_run(x, y) != 0) return 1;
  print(y, STATEFUL_OUTPUT_0_COUNT);
  return 0;
}

int main(void) {
  const float x[4] = {0.5F, -0.25F, 0.75F, 0};
  return call_levels(x) || call_methods(x) || call_stateful(x);
}
