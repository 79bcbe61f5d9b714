// For a direct bundle: calls a portable kernel on operands that were checked when it was bundled.
#pragma once

#include <array>
#include <new>

#include "runtime/executor/operator.h"

namespace tallow::firmware {

template <size_t kCount>
inline constexpr std::array<uint32_t, kCount> kIds = [] {
  std::array<uint32_t, kCount> ids = {};
  for (uint32_t i = 0; i < kCount; ++i) ids[i] = i;
  return ids;
}();

inline Diagnostic* FreshDiagnostic() {
  alignas(Diagnostic) static uint8_t memory[sizeof(Diagnostic)];
  return new (memory) Diagnostic;
}

// The tensors are the inputs, and then the outputs. Gives 0 or an error's number.
template <size_t kInts, size_t kTensors>
int CallKernel(const Operator& op, const Tensor (&tensors)[kTensors], size_t inputs,
               const int64_t* ints, Span<const double> floats, void* scratch,
               const char** message) {
  const uint32_t* ids = kIds<std::max(kTensors, kInts)>.data();
  Frame frame = {tensors, ints, FreshDiagnostic(), nullptr, scratch};
  const Status status =
      op.run({&frame, {ids, inputs}, {ids + inputs, kTensors - inputs}, {ids, kInts}, floats, &op});
  if (!status.ok()) *message = frame.diagnostic->text();
  return static_cast<int>(status.error());
}

}  // namespace tallow::firmware
