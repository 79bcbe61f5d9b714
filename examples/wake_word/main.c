/* Listens to a WAV file as it would to a microphone, and says when it hears the wake word. */
#include <string.h>

#include "board.h"
#include "wake_word.h"

enum { kRate = 16000, kHop = WAKE_WORD_INPUT_0_COUNT, kPcm = 1, kExtensible = 0xfffe };

static _Alignas(8) uint8_t arena[WAKE_WORD_ARENA_WITH_IO_BYTES];

struct Chunk {
  char name[4];
  uint32_t bytes;
};

struct Format {
  uint16_t kind, channels;
  uint32_t rate, bytes_per_second;
  uint16_t frame_bytes, bits;
};

static int fail(const char* message) {
  board_print("error: ");
  board_print(message);
  board_print("\n");
  return 1;
}

/* Reads up to the samples, and gives their chunk. It has no name if there is none. */
static struct Chunk find_samples(int file, struct Format* format) {
  char head[12];
  struct Chunk chunk;
  const int is_wav = board_read(file, head, 12) == 12 && memcmp(head, "RIFF", 4) == 0 &&
                     memcmp(head + 8, "WAVE", 4) == 0;
  while (is_wav && board_read(file, &chunk, 8) == 8) {
    if (memcmp(chunk.name, "data", 4) == 0) return chunk;
    uint32_t left = chunk.bytes + chunk.bytes % 2;
    if (memcmp(chunk.name, "fmt ", 4) == 0 && left >= sizeof(*format))
      left -= board_read(file, format, sizeof(*format));
    while (left > 0 && board_read(file, head, 1) == 1) --left;
  }
  return (struct Chunk){{0}, 0};
}

int main(void) {
  const int file = board_open("wake_word/input.wav");
  if (file < 0) return fail("cannot open the WAV file");
  struct Format format = {0};
  const struct Chunk samples = find_samples(file, &format);
  if (samples.name[0] == 0) return fail("it is not a WAV file, or it is cut short");
  if ((format.kind != kPcm && format.kind != kExtensible) || format.channels != 1 ||
      format.rate != kRate || format.bits != 16)
    return fail("the model needs one channel of 16 bits at 16 kHz; convert the file");
  if (wake_word_init(arena, sizeof(arena)) != 0) return fail(wake_word_error());

  int was_heard = 0;
  for (uint32_t hop = 1; hop <= samples.bytes / (2 * kHop); ++hop) {
    if (board_read(file, wake_word_input_0(), 2 * kHop) < 2 * kHop) break;
    if (wake_word_invoke() != 0) return fail(wake_word_error());
    const float logit = *wake_word_output_0();
    if (logit > 1 && !was_heard) {
      board_print("heard it at ");
      board_print_number((int32_t)hop * (1000 * kHop / kRate));
      board_print(" ms\n");
    }
    was_heard = logit > (was_heard ? -1 : 1);
  }
  board_print("done\n");
  return 0;
}
