#include "compiler/ir/builders/quantization.h"

#include <cmath>

#include "compiler/ir/builders/movement.h"
#include "kernels/portable/dynamic_linear.h"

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

constexpr int64_t kNibbleGroup = ops::DynamicLinear::kNibbleGroup;

Expr AsUnsigned(Expr levels) {
  return levels.builder().Emit(ops::kBitcast, {levels}, DType::kUInt8, levels.shape());
}

Expr Shifted(const Operator& op, Expr bytes) { return Apply(op, bytes, Like(bytes, 4)); }

// Four bits of each level, plus 8. The upper ones are the level over 16, rounded down.
Expr Nibbles(Expr levels, bool upper) {
  const Expr bytes = AsUnsigned(levels);
  return Apply(ops::kBitwiseXor, upper ? Shifted(ops::kShiftRight, bytes) : bytes & 15,
               Like(bytes, 8));
}

Expr Paired(Expr nibbles) {
  const SymInt half = nibbles.size(1) / 2;
  const Expr low = Slice(nibbles, 1, 0, half, 2);
  return low | Shifted(ops::kShiftLeft, Slice(nibbles, 1, 1, half, 2));
}

bool StaysInBytes(const GroupedLevels& weight) {
  return weight.scales.size(1) == 1 &&
         (!weight.fits_nibbles || weight.levels.size(1) % kNibbleGroup != 0);
}

Expr RoundedToBFloat16(Expr x) { return Cast(Cast(x, DType::kBFloat16), DType::kFloat32); }

// As kDynamicLinear rounds it, which then leaves it as it is.
Expr RoundedInGroups(Expr x, int64_t group) {
  const int last = x.rank() - 1;
  const SymInt groups = (x.size(last) + group - 1) / group;
  const Expr padded = WithLength(x, last, groups * group);
  const Expr grouped = Reshape(padded, {Count(x.shape(), 0, last) * groups, group});
  const Expr step =
      Clamp(Reduce(ops::kMax, Apply(ops::kAbs, grouped), {1}), 1e-30, HUGE_VAL) / INT8_MAX;
  return WithLength(Reshape(Apply(ops::kRound, grouped / step) * step, padded.shape()), last,
                    x.size(last));
}

Expr DynamicLinear(Expr x, Expr weight, Expr scales, Expr bias) {
  return x.builder().Emit(ops::kDynamicLinear, {x, weight, scales, bias}, DType::kFloat32,
                          WithSize(x.shape(), x.rank() - 1, weight.size(0)),
                          ops::DynamicLinearAttrs());
}

}  // namespace

bool IsConstantZero(Expr x) {
  const std::optional<Data>& data = x.value()->constant;
  return data && std::all_of(data->bytes.begin(), data->bytes.end(),
                             [](uint8_t byte) { return byte == 0; });
}

bool GroupedLevels::SuitsIntegerKernels() const {
  return scales.size(1) == 1 || levels.size(1) / scales.size(1) % kNibbleGroup == 0;
}

Expr GroupedLevels::Rows(Expr indices) const {
  const Expr flat = Flatten(indices);
  Expr picked = Index(
      fits_nibbles && levels.size(1) % 2 == 0 ? Paired(Nibbles(levels, false)) : levels, {flat}, 0);
  if (picked.type() == DType::kUInt8)
    picked =
        Cast(
            Concat({Unsqueeze(picked & 15, 2), Unsqueeze(Shifted(ops::kShiftRight, picked), 2)}, 2),
            DType::kFloat32) -
        8;
  Expr rows = Reshape(Cast(picked, DType::kFloat32),
                      {flat.size(0), scales.size(1), levels.size(1) / scales.size(1)});
  if (zero_points) rows = rows - Unsqueeze(Index(zero_points, {flat}, 0), 2);
  Dims shape = indices.shape();
  shape.push_back(levels.size(1));
  return Reshape(rows * Unsqueeze(Index(scales, {flat}, 0), 2), shape);
}

Expr GroupedLevels::Dequantized() const {
  const Expr grouped =
      Reshape(levels, {levels.size(0), scales.size(1), levels.size(1) / scales.size(1)});
  return Reshape(DequantizeLevels(grouped, Unsqueeze(scales, 2),
                                  zero_points ? Unsqueeze(zero_points, 2) : Like(scales, 0)),
                 levels.shape());
}

Expr IntegerLinear(Expr x, const GroupedLevels& weight, Expr bias) {
  const SymInt& depth = weight.levels.size(1);
  const SymInt& groups = weight.scales.size(1);
  const Expr zeros = Full(x.builder(), {weight.levels.size(0)}, 0, DType::kFloat32);
  if (!bias) bias = zeros;
  Expr scales = weight.scales;
  Expr zero_points = weight.zero_points;
  Expr result;
  if (StaysInBytes(weight)) {
    result = DynamicLinear(x, weight.levels, Flatten(scales), bias);
  } else {
    scales = RoundedToBFloat16(scales);
    const auto layer = [&](Expr nibbles, Expr factors, Expr shift) {
      return DynamicLinear(
          x, Paired(nibbles),
          RepeatAxis(Cast(factors, DType::kBFloat16), 1, depth / groups / kNibbleGroup, false),
          shift);
    };
    if (weight.fits_nibbles) {
      result = layer(Nibbles(weight.levels, false), scales, bias);
    } else {
      // A level is 16 times its upper half, plus its lower half, which the kernel takes 8 from.
      result = layer(Nibbles(weight.levels, true), scales * 16, bias);
      result = result + layer(AsUnsigned(weight.levels) & 15, scales, zeros);
      zero_points = (zero_points ? zero_points : Like(scales, 0)) - 8;
    }
  }
  if (!zero_points) return result;
  const Expr grouped = Reshape(x, {Count(x.shape(), 0, x.rank() - 1), groups, depth / groups});
  const Expr sums =
      Reshape(Reduce(ops::kSum, grouped, {2}), WithSize(x.shape(), x.rank() - 1, groups));
  return result - Linear(sums, zero_points * scales);
}

Expr FineIntegerLinear(Expr x, const GroupedLevels& weight, Expr bias) {
  const bool has_bytes = StaysInBytes(weight);
  const Expr coarse = RoundedInGroups(x, has_bytes ? ops::DynamicLinear::kByteGroup : kNibbleGroup);
  const Expr both = IntegerLinear(Stack({coarse, x - coarse}, 0), weight, {});
  const Expr sum = Select(both, 0, 0) + Select(both, 0, 1);
  if (has_bytes) return bias ? sum + bias : sum;
  GroupedLevels rest = weight;
  rest.scales = weight.scales - RoundedToBFloat16(weight.scales);
  return sum + IntegerLinear(x, rest, bias);
}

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

namespace {

std::optional<Scale> SingleScale(const QuantizationParameters& given, DType type,
                                 KnownValues& known) {
  const auto one = [&](Expr x) -> std::optional<double> {
    const auto all = x ? known.Reals(x) : List<double>{0};
    const bool is_one =
        all && !all->empty() && std::equal(all->begin() + 1, all->end(), all->begin());
    return is_one && std::fabs((*all)[0]) < INT32_MAX ? std::optional((*all)[0]) : std::nullopt;
  };
  const std::optional<double> scale = one(given.scale);
  const std::optional<double> zero_point = scale ? one(given.zero_point) : std::nullopt;
  if (!scale || !zero_point) return std::nullopt;
  return AsInt8Scale(type, *scale, static_cast<int64_t>(*zero_point));
}

}  // namespace

Expr QuantizationParameters::Quantize(Expr x, DType type, int64_t min, int64_t max,
                                      KnownValues& known) const {
  x = Cast(x, DType::kFloat32);
  if (const std::optional<Scale> single = SingleScale(*this, type, known))
    return QuantizeBytes(x, type, *single, min, max);
  const Expr steps = Apply(ops::kRound, x / scale);
  return Cast(Clamp(zero_point ? steps + zero_point : steps, static_cast<double>(min),
                    static_cast<double>(max)),
              type);
}

Expr QuantizationParameters::Dequantize(Expr q, KnownValues& known) const {
  if (const std::optional<Scale> single = SingleScale(*this, q.type(), known))
    return DequantizeBytes(q, *single);
  return DequantizeLevels(q, scale, zero_point ? zero_point : Like(scale, 0));
}

std::pair<Expr, Expr> ChooseQuantParams(Expr x, double first, double last, double least_scale) {
  const Expr flat = Flatten(x);
  const Expr least = Clamp(Reduce(ops::kMin, flat, {0}), -HUGE_VAL, 0);
  const Expr most = Clamp(Reduce(ops::kMax, flat, {0}), 0, HUGE_VAL);
  const Expr scale = Clamp((most - least) / (last - first), least_scale, HUGE_VAL);
  return {scale, Clamp(first - Apply(ops::kRound, least / scale), first, last)};
}

Expr UnpackNibbles(Expr bytes, bool are_signed) {
  const int last = bytes.rank();
  Expr nibbles = Concat(
      {Unsqueeze(bytes & 15, last), Unsqueeze(Shifted(ops::kShiftRight, bytes), last)}, last);
  nibbles = Reshape(nibbles, WithSize(bytes.shape(), last - 1, bytes.size(-1) * 2));
  if (!are_signed) return nibbles;
  const Expr wrapped = Apply(ops::kBitwiseXor, nibbles, Like(nibbles, 8)) - 8;
  return bytes.builder().Emit(ops::kBitcast, {wrapped}, DType::kInt8, wrapped.shape());
}

Expr SignedLevels(Expr q) { return Signed(q); }

std::tuple<Expr, Expr, Expr> QuantizeToRange(Expr x) {
  const Expr flat = Flatten(x);
  const Expr least = Clamp(Reshape(Reduce(ops::kMin, flat, {0}), {}), -HUGE_VAL, 0);
  const Expr span = Clamp(Reshape(Reduce(ops::kMax, flat, {0}), {}), 0, HUGE_VAL) - least;
  const Expr scale = Where(span == 0, Like(x, 1), span / UINT8_MAX);
  const Expr zero_point = Apply(ops::kRound, Clamp(-least / scale, 0, UINT8_MAX));
  return {Clamp(Apply(ops::kRound, x / scale) + zero_point, 0, UINT8_MAX), scale, zero_point};
}

}  // namespace tallow::compiler
