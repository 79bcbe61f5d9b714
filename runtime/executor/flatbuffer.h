// Helpers for reading FlatBuffers on devices.
#pragma once

#include "flatbuffers/flatbuffers.h"
#include "runtime/core/span.h"
#include "runtime/core/status.h"

namespace tallow {

// An absent vector is an empty one.
template <typename T>
Span<const T> View(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? Span<const T>() : Span<const T>(vector->data(), vector->size());
}

// FlatBuffers checks that a vector's length is aligned, but not that 8-byte elements are.
template <typename T>
bool IsWideAligned(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr || vector->size() == 0 ||
         reinterpret_cast<uintptr_t>(vector->Data()) % 8 == 0;
}

inline bool AllBelow(Span<const uint32_t> indices, size_t limit) {
  return std::all_of(indices.begin(), indices.end(), [&](uint32_t i) { return i < limit; });
}

// The root table, or null unless every offset in the buffer is sound.
template <typename Root>
const Root* VerifiedRoot(Bytes bytes, const char* identifier = nullptr) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return nullptr;
  flatbuffers::Verifier::Options options;
  // Each table takes 4 bytes at least, unless it is shared to make verifying slow.
  options.max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / 4);
  flatbuffers::Verifier verifier(bytes.data(), bytes.size(), options);
  return verifier.VerifyBuffer<Root>(identifier) ? flatbuffers::GetRoot<Root>(bytes.data())
                                                 : nullptr;
}

}  // namespace tallow

// For a function that has a `diagnostic`: fails unless the file is as a compiler would write it.
#define TALLOW_VERIFY(condition)                                                               \
  do {                                                                                         \
    if (!(condition)) {                                                                        \
      return TALLOW_FAIL(diagnostic, kDamagedFile, "the model is malformed: {} does not hold", \
                         #condition);                                                          \
    }                                                                                          \
  } while (false)
