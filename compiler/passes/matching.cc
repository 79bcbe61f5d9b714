#include "compiler/passes/matching.h"

#include <cmath>
#include <cstring>

namespace tallow::compiler {

const Node* SoleLayer(const Value* value) {
  if (value->uses > 1 || value->producer == nullptr || value->rank() == 0) return nullptr;
  const Node* node = value->producer;
  if (node->op == &ops::kReshape) {
    const Value* inner = node->inputs[0];
    return inner->rank() > 0 && inner->shape.back() == value->shape.back() ? SoleLayer(inner)
                                                                           : nullptr;
  }
  for (const Operator* op : {&ops::kLinear, &ops::kConvolution, &ops::kTransposedConvolution,
                             &ops::kFusedLinear, &ops::kFusedConvolution}) {
    if (node->op == op) return node;
  }
  return nullptr;
}

bool IsUnclamped(const Node& layer) {
  return layer.floats[0] == -HUGE_VAL && layer.floats[1] == HUGE_VAL;
}

std::optional<float> ScalarOf(const Value* value) {
  if (!value->constant || value->type != DType::kFloat32 || Count(value->shape) != 1) return {};
  float number = 0;
  std::memcpy(&number, value->constant->bytes.data(), sizeof(number));
  return number;
}

bool IsFiniteConstant(const Value& value) {
  if (!value.constant || value.type != DType::kFloat32 || value.constant->bytes.empty())
    return false;
  const Bytes bytes = value.constant->bytes;
  return std::all_of(reinterpret_cast<const float*>(bytes.begin()),
                     reinterpret_cast<const float*>(bytes.end()),
                     [](float x) { return std::isfinite(x); });
}

}  // namespace tallow::compiler
