// What lies behind the C functions of a direct bundle. The bundle defines TALLOW_NAME, TALLOW_MODEL
// and TALLOW_MOST_INPUTS, and has kernels/bare/base.h.
#pragma once

#define TALLOW_CONSTANT(type, offset) reinterpret_cast<const type*>(TALLOW_MODEL + (offset))

#ifdef TALLOW_NO_MESSAGES
#define TALLOW_REFUSE(number, text) (number)
#else
#define TALLOW_REFUSE(number, text) (message = (text), number)
#endif

namespace {

using namespace tallow_bare;

struct Context {
  uint8_t* arena;
  const uint16_t* places;  // of each row and scratch
  uint8_t* inputs[TALLOW_MOST_INPUTS];
};

uint8_t* arena;  // null until init succeeds
bool has_ports;  // it has room for the inputs and outputs
#ifdef TALLOW_NO_MESSAGES
const char* message = "";
#else
const char* message = TALLOW_NAME "_init has not been called";
#endif

TALLOW_BARE_INLINE uint8_t* BytesOf(const void* data) {
  return static_cast<uint8_t*>(const_cast<void*>(data));
}

TALLOW_BARE_INLINE bool IsAligned(const void* data, size_t alignment) {
  return data != nullptr && reinterpret_cast<uintptr_t>(data) % alignment == 0;
}

inline bool Overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(a);
  const uintptr_t second = reinterpret_cast<uintptr_t>(b);
  return Most(first, second) < Least(first + a_bytes, second + b_bytes);
}

// The numbers are those of runtime/core/errors.def.
int Start(void* memory, size_t bytes, size_t needed, size_t with_ports, int words,
          uint32_t checksum) {
  arena = nullptr;
  has_ports = false;
  if (!IsAligned(memory, 8)) {
    return TALLOW_REFUSE(7,
                         "the arena is null, or not aligned to 8 bytes\n"
                         "  cause: it is a plain array of bytes\n"
                         "  fix:   declare it with _Alignas(8)");
  }
  if (bytes < needed) {
    return TALLOW_REFUSE(6,
                         "the arena is too small for the model\n"
                         "  cause: it was sized for another model\n"
                         "  fix:   take its size from the bundle's header");
  }
  if (Checksum(TALLOW_MODEL, words) != checksum) {
    return TALLOW_REFUSE(3,
                         "the checksum of the model's weights is wrong\n"
                         "  cause: the flash is damaged, or the files are of different bundles\n"
                         "  fix:   build and flash the firmware again");
  }
  arena = static_cast<uint8_t*>(memory);
  has_ports = bytes >= with_ports;
  return TALLOW_REFUSE(0, "");
}

inline int RefuseWithoutInit() {
  return TALLOW_REFUSE(7, TALLOW_NAME
                       "_init has not succeeded\n"
                       "  cause: it was not called, or its error was ignored\n"
                       "  fix:   call it first, and check its result");
}

inline int RefuseWithoutPorts() {
  return TALLOW_REFUSE(7,
                       "there is no arena with room for the inputs and outputs\n"
                       "  cause: " TALLOW_NAME
                       "_init has not succeeded, or was given a smaller one\n"
                       "  fix:   give it one of ARENA_WITH_IO_BYTES");
}

inline int RefuseInput() {
  return TALLOW_REFUSE(7,
                       "the data of an input is null or misaligned\n"
                       "  cause: it does not point to elements of its type\n"
                       "  fix:   pass an array of the type that the header gives");
}

inline int RefuseSharedMemory() {
  return TALLOW_REFUSE(7,
                       "the model writes to an input whose elements share memory with another's\n"
                       "  cause: it was exported for inputs whose elements lie apart\n"
                       "  fix:   pass a copy");
}

inline int RefuseNan() {
  return TALLOW_REFUSE(11,
                       "NaN cannot be quantized\n"
                       "  cause: an input holds NaN, or the model computes one\n"
                       "  fix:   replace it with a number");
}

#ifdef TALLOW_PROFILE

uint32_t (*user_clock)();
void (*user_report)(const char* layer, uint32_t ticks);

// Sums the turns of each layer, and reports when the run ends.
struct Profile {
  Profile(const char* const* layer_names, uint32_t* layer_ticks)
      : names(layer_names), ticks(layer_ticks), latest(0) {
    for (int i = 0; names[i] != nullptr; ++i) ticks[i] = 0;
  }
  ~Profile() {
    for (int i = 0; user_clock != nullptr && user_report != nullptr && names[i] != nullptr; ++i)
      user_report(names[i], ticks[i]);
  }

  void Begin() const { latest = user_clock != nullptr ? user_clock() : 0; }
  int End(int layer, int error) const {
    if (user_clock != nullptr) ticks[layer] += user_clock() - latest;
    return error;
  }

  const char* const* names;  // they end with null
  uint32_t* ticks;
  mutable uint32_t latest;
};

#define TALLOW_TIMED(layer, call) (profile.Begin(), profile.End(layer, call))
#else
#define TALLOW_TIMED(layer, call) call
#endif

}  // namespace
