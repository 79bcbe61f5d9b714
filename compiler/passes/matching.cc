#include "compiler/passes/matching.h"

#include <cmath>
#include <cstring>

#include "compiler/ir/elements.h"
#include "kernels/portable/arithmetic.h"

namespace tallow::compiler {

const Node* SoleLayer(const Value* value) {
  if (value->uses > 1 || value->producer == nullptr || value->rank() == 0) return nullptr;
  const Node* node = value->producer;
  if (node->op == &ops::kReshape) {
    const Value* inner = node->inputs[0];
    return inner->rank() > 0 && inner->shape.back() == value->shape.back() ? SoleLayer(inner)
                                                                           : nullptr;
  }
  return node->Has(kIsLayer) ? node : nullptr;
}

bool IsUnclamped(const Node& layer) {
  return Decode<ops::LayerAttrs>(layer).epilogue.bounds.IsUnbounded();
}

// Clamping the earlier bounds is right even where the two ranges do not meet.
ops::Bounds ClampedBounds(const ops::Bounds& bounds, const Node& clamp) {
  const auto [min, max] = Decode<ops::Bounds>(clamp);
  return {ops::Clamped(bounds.min, min, max), ops::Clamped(bounds.max, min, max)};
}

std::optional<float> ScalarOf(const Value* value) {
  if (!value->constant || value->type != DType::kFloat32 || Count(value->shape) != 1) return {};
  float number = 0;
  std::memcpy(&number, value->constant->bytes.data(), sizeof(number));
  return number;
}

bool IsZeros(const Value& value) {
  if (!value.constant || value.type != DType::kFloat32) return false;
  const Span<const float> numbers = ElementsOf<float>(value);
  return std::all_of(numbers.begin(), numbers.end(), [](float x) { return x == 0; });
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
