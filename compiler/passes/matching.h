// What several rules ask of a graph.
#pragma once

#include <optional>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

// As MadeBy, but only if nothing else reads the value.
inline const Node* MadeOnlyBy(const Value* value, const Operator& op) {
  return value->uses > 1 ? nullptr : MadeBy(value, op);
}

// The convolution or linear node, fused or not, whose result goes only into this value, perhaps
// through a reshape that keeps the channels.
const Node* SoleLayer(const Value* value);

// Whether a layer has no bounds.
bool IsUnclamped(const Node& layer);

// The bounds of clamp(layer(x)).
ops::Bounds ClampedBounds(const ops::Bounds& bounds, const Node& clamp);

// The number, if the value is a float32 constant of one element.
std::optional<float> ScalarOf(const Value* value);

// Whether it is a float32 constant of zeros.
bool IsZeros(const Value& value);

// Whether it is a float32 constant that is not empty, and all of it is finite.
bool IsFiniteConstant(const Value& value);

// The operand of a commutative node for which `matches` holds, and the other. Null if there is
// none.
template <typename Predicate>
std::pair<Value*, Value*> EitherSide(const Node& node, const Predicate& matches) {
  if (matches(node.inputs[0])) return {node.inputs[0], node.inputs[1]};
  if (matches(node.inputs[1])) return {node.inputs[1], node.inputs[0]};
  return {};
}

}  // namespace tallow::compiler
