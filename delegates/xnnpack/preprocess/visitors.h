// Which nodes XNNPACK takes. An operator's visitor is its row in the backend's node table: the
// limit there decides at compile time too, at the example's sizes.
#pragma once

#include <optional>
#include <string>

#include "compiler/ir/graph.h"
#include "schema/xnnpack_graph_generated.h"

namespace tallow::xnnpack {

inline constexpr size_t kMaxConcatInputs = 4;

std::optional<schema::xnnpack::Op> FindVisitor(const compiler::Node& node);

// Empty if the node has a visitor that takes it.
std::string WhyNoVisit(const compiler::Node& node);

}  // namespace tallow::xnnpack
