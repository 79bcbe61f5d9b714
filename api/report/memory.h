// The memory that a verified program needs, as far as its file tells.
#pragma once

#include <optional>
#include <vector>

#include "schema/program_generated.h"

namespace tallow::report {

// For each entry of a method's sizes. It is null if unknown, or no size that a tensor could have.
using Sizes = std::vector<std::optional<int64_t>>;

Sizes FixedSizes(const schema::Method& method);
// At the shapes that the model was exported with.
Sizes ExampleSizes(const schema::Method& method);

// What the arena's tensors take during each instruction.
Sizes LiveBytes(const schema::Method& method, const Sizes& sizes);

struct WinogradUse {
  uint64_t layers = 0;
  uint64_t extra_bytes = 0;  // what their packed weights take beyond the plain ones
};

WinogradUse FindWinogradUse(const schema::Program& program,
                            const std::vector<const schema::Method*>& bodies);

}  // namespace tallow::report
