// Checks all that does not depend on shapes: that every index in a program is in range, and that
// no instruction writes to constants. What depends on shapes is checked by Plan.
#pragma once

#include "runtime/core/status.h"
#include "schema/debug_generated.h"
#include "schema/program_generated.h"

namespace tallow {

Status VerifyProgram(const schema::Program& program, size_t own_bytes, size_t weight_bytes,
                     Diagnostic& diagnostic);
Status VerifyDebug(const schema::Debug& debug, size_t own_bytes, const schema::Program& program,
                   Diagnostic& diagnostic);

// With 32 bits, a sound file may ask for more than a tensor can have.
Status CheckAddressable(int64_t bytes, Diagnostic& diagnostic);

// The entries of a method that one stage owns are those from one of these to the next.
struct StageBounds {
  StageBounds() = default;
  explicit StageBounds(const schema::Stage& stage)
      : sizes(stage.sizes_end()),
        buffers(stage.buffers_end()),
        values(stage.values_end()),
        instructions(stage.instructions_end()) {}

  uint32_t sizes = 0;
  uint32_t buffers = 0;
  uint32_t values = 0;
  uint32_t instructions = 0;
};

// With null data.
inline Tensor TypeOfState(const schema::State& state) {
  if (state.shape() == nullptr)
    return {nullptr, DType::kUInt8, {static_cast<int64_t>(state.bytes())}};
  Tensor tensor = {nullptr, static_cast<DType>(state.type()), {}};
  for (const int64_t size : *state.shape()) tensor.shape.Append(size);
  return tensor;
}

}  // namespace tallow
