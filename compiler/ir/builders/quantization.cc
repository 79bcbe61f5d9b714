#include "compiler/ir/builders/quantization.h"

namespace tallow::compiler {

namespace {

bool IsByte(DType type) { return type == DType::kInt8 || type == DType::kUInt8; }

int OffsetOf(DType type) { return type == DType::kUInt8 ? 128 : 0; }

// Tallow's operators are for int8. A uint8 level is that plus 128, which flips its top bit.
Expr Flipped(Expr x, DType type) {
  Builder& builder = x.builder();
  const auto bits_as = [&](Expr y, DType wanted) {
    return y.type() == wanted ? y : builder.Emit(ops::kBitcast, {y}, wanted, y.shape());
  };
  const Expr table = Cast(builder.Iota(256), DType::kInt8);
  return bits_as(
      builder.Emit(ops::kLookup, {bits_as(x, DType::kInt8), table}, DType::kInt8, x.shape()), type);
}

Expr Signed(Expr x) {
  if (x.type() == DType::kInt8) return x;
  const Node* bitcast = MadeBy(x.value(), ops::kBitcast);
  const Node* flip = bitcast != nullptr ? MadeBy(bitcast->inputs[0], ops::kLookup) : nullptr;
  return flip != nullptr ? x.builder()(flip->inputs[0]) : Flipped(x, DType::kInt8);
}

}  // namespace

std::optional<Scale> AsInt8Scale(DType levels, double scale, int64_t zero_point) {
  const int offset = OffsetOf(levels);
  if (!IsByte(levels) || zero_point < INT8_MIN + offset || zero_point > INT8_MAX + offset ||
      !(scale > 0))
    return std::nullopt;
  return Scale{scale, static_cast<int>(zero_point) - offset};
}

Expr QuantizeBytes(Expr x, DType type, Scale scale, int64_t min, int64_t max) {
  const auto level = [&](int64_t own) { return (SymInt(own) - OffsetOf(type)).constant(); };
  const Expr q = Quantize(x, scale, level(min), level(max));
  return type == DType::kUInt8 ? Flipped(q, type) : q;
}

Expr DequantizeBytes(Expr q, Scale scale) { return Dequantize(Signed(q), scale); }

Expr QuantizeLevels(Expr x, Expr scale, Expr zero_point, Expr min, Expr max) {
  const Expr levels = Apply(ops::kRound, x * (1 / scale)) + zero_point;
  return Apply(ops::kMinimum, Apply(ops::kMaximum, levels, min), max);
}

Expr DequantizeLevels(Expr q, Expr scale, Expr zero_point) {
  const Expr levels =
      IsByte(q.type()) ? DequantizeBytes(q, {1, -OffsetOf(q.type())}) : Cast(q, DType::kFloat32);
  return (levels - zero_point) * scale;
}

std::pair<Expr, Expr> ChooseQuantParams(Expr x, double first, double last, double least_scale) {
  const Expr flat = Flatten(x);
  const Expr least = Clamp(Reduce(ops::kMin, flat, {0}), -HUGE_VAL, 0);
  const Expr most = Clamp(Reduce(ops::kMax, flat, {0}), 0, HUGE_VAL);
  const Expr scale = Clamp((most - least) / (last - first), least_scale, HUGE_VAL);
  return {scale, Clamp(first - Apply(ops::kRound, least / scale), first, last)};
}

}  // namespace tallow::compiler
