/* Reads a handwritten digit with an int8 model, and prints each digit's score. */
#include "board.h"
#include "digits.h"

static const uint8_t pixels[DIGITS_INPUT_0_COUNT] = {
#include "seven.inc"
};

static _Alignas(8) uint8_t arena[DIGITS_ARENA_BYTES];

int main(void) {
  int8_t image[DIGITS_INPUT_0_COUNT];
  for (int i = 0; i < DIGITS_INPUT_0_COUNT; ++i) {
    const int level =
        (int)((float)pixels[i] / DIGITS_INPUT_0_SCALE + 0.5F) + DIGITS_INPUT_0_ZERO_POINT;
    image[i] = (int8_t)(level < INT8_MAX ? level : INT8_MAX);
  }

  int8_t scores[DIGITS_OUTPUT_0_COUNT];
  int error = digits_init(arena, sizeof(arena));
  if (error == 0) error = digits_run(image, scores);
  if (error != 0) {
    board_print(digits_error());
    return error;
  }

  int best = 0;
  board_print("scores");
  for (int digit = 0; digit < DIGITS_OUTPUT_0_COUNT; ++digit) {
    if (scores[digit] > scores[best]) best = digit;
    board_print(" ");
    board_print_number(scores[digit]);
  }
  board_print("\ndigit ");
  board_print_number(best);
  board_print("\n");
  return 0;
}
