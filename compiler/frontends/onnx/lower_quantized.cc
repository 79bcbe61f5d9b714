// Quantized operators become float ones between a dequantize and a quantize, which the integer
// passes put together again.
#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

constexpr DType kReal = DType::kFloat32;

// The inputs at this position and the next, shaped so that they broadcast along the axis of x.
QuantizationParameters ParametersAt(Call& call, size_t index, Expr x, int64_t axis = 1) {
  const int64_t block = call.integer("block_size");
  const auto shaped = [&](Expr p) {
    if (!p) return p;
    if (Count(p.shape()) == 1 || x.rank() == 0) return Reshape(p, {});
    const int along = WrapAxis(axis, x.rank());
    if (block > 0) return Slice(RepeatAxis(p, along, block, false), along, 0, x.size(along));
    return p.rank() == 1 ? AlongAxis(p, along, x.rank()) : p;
  };
  return {shaped(call.input(index, kReal)), shaped(call.input(index + 1, kReal))};
}

// The input, whose scale and zero point follow it.
Expr Dequantized(Call& call, size_t index, int64_t axis = 1) {
  return ParametersAt(call, index + 1, call.input(index), axis)
      .Dequantize(call.input(index), call.known());
}

// With the scale at this position, and the type of the zero point after it.
Expr Quantized(Call& call, Expr x, size_t index, int64_t axis = 1, DType fallback = DType::kUInt8) {
  const Item zero_point = call.item(index + 1);
  const int64_t narrow =
      call.integer("output_dtype") != 0 ? call.integer("output_dtype") : zero_point.narrow_type;
  const DType type = narrow != kUndefined ? StorageTypeOf(narrow)
                     : zero_point         ? call.input(index + 1).type()
                                          : fallback;
  if (IsFloat(type)) Unsupported("its levels are floats");
  const int bits = narrow == kUInt4 || narrow == kInt4 ? 4
                   : narrow == kUInt16                 ? 16
                                                       : std::min(8 * ElementBytes(type), 32);
  const int64_t least =
      type == DType::kUInt8 || narrow == kUInt16 ? 0 : -(int64_t{1} << (bits - 1));
  return ParametersAt(call, index, x, axis)
      .Quantize(x, type, least, least + (int64_t{1} << bits) - 1, call.known());
}

Results LowerDequantize(Call& call) {
  const Expr x = Dequantized(call, 0, call.integer("axis", 1));
  return Cast(x, call.integer("output_dtype") != 0 ? TypeOf(call.integer("output_dtype"))
                                                   : call.declared_type(1));
}

// In steps of the product of two scales.
Expr Bias(Call& call, size_t index, size_t input_scale, size_t weight_scale) {
  if (!call.has(index)) return {};
  return call.input(index, kReal) *
         Flatten(call.input(input_scale, kReal) * call.input(weight_scale, kReal));
}

Results LowerQuantizedConvolution(Call& call) {
  return Quantized(
      call, Convolve(call, Dequantized(call, 0), Dequantized(call, 3, 0), Bias(call, 8, 1, 4)), 6);
}

Results LowerQuantizedMatmul(Call& call) {
  return Quantized(call, GeneralMatmul(Dequantized(call, 0, -2), Dequantized(call, 3, -1)), 6);
}

Results LowerQuantizedGemm(Call& call) {
  Expr result =
      ScaledProduct(call, Dequantized(call, 0), Dequantized(call, 3, call.flag("transB") ? 0 : 1));
  if (call.has(6)) result = result + Bias(call, 6, 1, 4) * call.real("alpha", 1);
  return call.has(7) ? Quantized(call, result, 7) : result;
}

Results LowerQuantizedPair(Call& call) {
  const Expr result = Apply(call.name_has("Add") ? ops::kAdd : ops::kMultiply, Dequantized(call, 0),
                            Dequantized(call, 3));
  return Quantized(call, result, 6, 1, call.input().type());
}

Results LowerQuantizedUnary(Call& call) {
  Expr x = Dequantized(call, 0);
  const bool is_last = call.flag("channels_last");
  if (is_last) x = MoveAxis(x, x.rank() - 1, 1);
  if (call.name_has("Pool")) {
    x = call.name_has("Global") ? GlobalPool(ops::kMean, x) : AveragePool(call, x);
  } else if (call.name_has("Softmax")) {
    x = Softmax(call, ops::kSoftmax, x, call.integer("opset", 13));
  } else {
    x = Activate(call.name().substr(Name("QLinear").size()), x, call.real("alpha", 0.01));
  }
  return Quantized(call, is_last ? MoveAxis(x, 1, x.rank() - 1) : x, 3, 1, call.input().type());
}

Results LowerQuantizedConcat(Call& call) {
  List<Expr> parts;
  for (size_t index = 2; index < call.input_count(); index += 3)
    parts.push_back(Dequantized(call, index));
  return Quantized(call, Concat(parts, call.axis(parts[0].rank())), 0);
}

Results LowerDynamicQuantize(Call& call) {
  const auto [levels, scale, zero_point] = QuantizeToRange(call.input());
  const Results results = {Cast(levels, DType::kUInt8), scale, Cast(zero_point, DType::kUInt8)};
  call.importer().dynamic_quantization.inputs[results[0].tensor] = {call.input(), results[1].tensor,
                                                                    results[2].tensor};
  return results;
}

Expr RoundedToRange(Expr x) {
  const auto [levels, scale, zero_point] = QuantizeToRange(x);
  return (levels - zero_point) * scale;
}

// Less its zero point, which has one number or one for each of an axis.
Expr Centred(Expr q, Expr zero_point, int axis, DType type) {
  if (!zero_point) return Cast(q, type);
  if (zero_point.rank() == 1)
    zero_point = AlongAxis(zero_point, WrapAxis(axis, q.rank()), q.rank());
  return Cast(q, type) - Cast(zero_point, type);
}

// The float tensor that a DynamicQuantizeLinear has made these two inputs of.
const DynamicQuantization::Input* SourceOf(Call& call, size_t levels, size_t zero_point) {
  const auto& inputs = call.importer().dynamic_quantization.inputs;
  const auto found = inputs.find(call.item(levels).tensor);
  return found != inputs.end() && found->second.zero_point == call.item(zero_point).tensor
             ? &found->second
             : nullptr;
}

Expr WeightedProduct(KnownValues& known, Expr x, Expr levels, Expr scale, Expr zero_point) {
  const QuantizationParameters given = {scale, zero_point ? Cast(zero_point, kReal) : zero_point};
  if (levels.rank() != 2 || !known.Folded(levels).value()->constant || !known.Reals(scale))
    return GeneralMatmul(RoundedToRange(x), given.Dequantize(levels, known));
  // The kernel takes int8 weights that have no zero point. What that leaves out is a multiple of
  // each row's sum.
  const Expr rounded = Apply(ops::kRoundToRange, x, ops::RoundToRangeAttrs{UINT8_MAX, 0});
  const Expr product =
      GeneralMatmul(rounded, QuantizationParameters{scale}.Dequantize(SignedLevels(levels), known));
  const Expr middle = Like(scale, levels.type() == DType::kUInt8 ? 128 : 0);
  const Expr shift = known.Folded(zero_point ? middle - given.zero_point : middle);
  if (IsConstantZero(shift)) return product;
  return product + Reduce(ops::kSum, RoundedToRange(x), {x.rank() - 1}) * (shift * scale);
}

Results LowerIntegerMatmul(Call& call) {
  const Expr levels = call.input(1);
  const Expr zero_point = call.input(3);
  const Expr sums = GeneralMatmul(Centred(call.input(), call.input(2), -2, DType::kInt32),
                                  Centred(levels, zero_point, -1, DType::kInt32));
  const DynamicQuantization::Input* source = SourceOf(call, 0, 2);
  if (source == nullptr) return sums;
  const auto scaled = [=, x = source->x, &known = call.known()](Expr scale) {
    return scale.rank() > 1 ? Expr() : WeightedProduct(known, x, levels, scale, zero_point);
  };
  call.importer().dynamic_quantization.sums[sums.value()] = {source->scale, scaled};
  return sums;
}

// The kernels have a fixed zero point. So they convolve the levels as they are, after padding with
// the zero point, and what that adds is taken away again.
Expr DynamicConvolution(Call& call, Expr x, Expr weight) {
  if (call.integer("group", 1) != 1 || !weight.value()->constant)
    return Convolve(call, RoundedToRange(x), weight, {});
  const auto [levels, scale, zero_point] = QuantizeToRange(x);
  Window window = WindowOf(call, x, {weight.shape().position(2), weight.shape().end()});
  Dims padding(4, 0);
  for (auto& axis : window)
    padding.insert(padding.end(), {std::exchange(axis.before, 0), std::exchange(axis.after, 0)});
  const Expr middle = zero_point - 128;
  const Expr bytes = Pad(Quantize(levels - 128, {1, 0}), padding, Cast(middle, DType::kInt8));
  const Expr sums =
      Convolution(Dequantize(ToChannelsLast(bytes), {1, 0}), ToChannelsLast(weight), {}, 1, window);
  const Expr totals =
      Flatten(Reduce(ops::kSum, Reshape(weight, {weight.size(0), Count(weight.shape(), 1)}), {1}));
  return ToChannelsFirst((sums - totals * middle) * scale, x.rank() - 2);
}

// Its sums are exact in float64.
Results LowerIntegerConvolution(Call& call) {
  const Expr weight = Centred(call.input(1), call.input(3), 0, DType::kFloat64);
  const Expr sums =
      Cast(Convolve(call, Centred(call.input(), call.input(2), 1, DType::kFloat64), weight, {}),
           DType::kInt32);
  const DynamicQuantization::Input* source = SourceOf(call, 0, 2);
  if (source == nullptr) return sums;
  const Expr real = DynamicConvolution(call, source->x, call.known().Folded(Cast(weight, kReal)));
  call.importer().dynamic_quantization.sums[sums.value()] = {
      source->scale, [=](Expr scale) { return real * scale; }};
  return sums;
}

Results LowerIntegerMatmulToFloat(Call& call) {
  Expr product;
  const DynamicQuantization::Input* source = SourceOf(call, 0, 4);
  if (source != nullptr && source->scale == call.item(2).tensor) {
    product = DynamicProduct(call, source->x, call.input(1), call.input(3), call.input(5));
  } else {
    product = GeneralMatmul(Centred(call.input(), call.input(4), -2, kReal) * call.input(2),
                            Centred(call.input(1), call.input(5), -1, kReal) * call.input(3));
  }
  return call.has(6) ? product + call.input(6) : product;
}

Results LowerDynamicMatmul(Call& call) {
  const Expr product =
      DynamicProduct(call, call.input(), call.input(1), call.input(2), call.input(3));
  return call.has(4) ? product + call.input(4) : product;
}

// From rows of packed levels, as numbers from 0.
Expr Unpacked(Expr bytes, int64_t bits, const SymInt& rows, const SymInt& columns) {
  if (bits != 4 && bits != 8) Unsupported(Text("its weights have ", bits, " bits, and not 4 or 8"));
  const Expr matrix = ReshapeInferring(bytes, {rows, -1});
  return Slice(bits == 4 ? UnpackNibbles(matrix, false) : matrix, 1, 0, columns);
}

// Blocks of a row share their parameters. A zero point that is not given lies in the middle.
GroupedLevels BlockedLevels(Call& call, size_t first, const SymInt& rows, const SymInt& columns) {
  const int64_t bits = call.integer("bits", 4);
  const SymInt block = call.integer("block_size", 128);
  const SymInt groups = (columns + block - 1) / block;
  const int middle = bits == 4 ? 8 : 128;
  const Expr from_zero = Unpacked(call.input(first), bits, rows, groups * block);
  const Expr levels =
      call.builder().Emit(ops::kBitcast, {from_zero - middle}, DType::kInt8, from_zero.shape());
  GroupedLevels weight = {levels, Reshape(call.input(2, kReal), {rows, groups}), {}, bits == 4};
  if (const Expr given = call.input(3)) {
    const Expr numbers = IsFloat(given.type()) ? Reshape(given, {rows, groups})
                                               : Unpacked(given, bits, rows, groups);
    weight.zero_points = call.known().Folded(Cast(numbers, kReal) - middle);
    if (IsConstantZero(weight.zero_points)) weight.zero_points = {};
  }
  return weight;
}

Results LowerBlockedMatmul(Call& call) {
  const GroupedLevels weight = BlockedLevels(call, 1, call.integer("N"), call.integer("K"));
  const Expr x = WithLength(call.input(0, kReal), call.input().rank() - 1, weight.levels.size(1));
  // Only this level lets the input be rounded to int8.
  const auto product = call.integer("accuracy_level") == 4 ? IntegerLinear : FineIntegerLinear;
  if (weight.SuitsIntegerKernels()) return product(x, weight, call.input(5));
  return Linear(x, call.known().Folded(weight.Dequantized()), call.input(5));
}

Results LowerBlockedGather(Call& call) {
  const Expr table = call.input();
  if (table.rank() != 2 || WrapAxis(call.integer("gather_axis"), 2) != 0 ||
      WrapAxis(call.integer("quantize_axis", 1), 2) != 1)
    Unsupported("it takes something else than rows of a matrix, with blocks along them");
  const Expr indices = Where(call.input(1) < 0, call.input(1) + table.size(0), call.input(1));
  const int64_t narrow = call.item(0).narrow_type;
  if (narrow == kUndefined) {
    const SymInt columns = table.size(1) * (call.integer("bits", 4) == 4 ? 2 : 1);
    return Slice(BlockedLevels(call, 0, table.size(0), columns).Rows(indices), indices.rank(), 0,
                 columns);
  }
  call.ignore({"bits"});
  const Expr scales = call.input(2, kReal);
  const int shift = narrow == kUInt4 ? 8 : 0;
  const Expr levels = WithLength(Cast(table - shift, DType::kInt8), 1,
                                 scales.size(1) * call.integer("block_size", 128));
  const Expr zero_points = call.has(3)  ? call.input(3, kReal) - shift
                           : shift != 0 ? Full(call.builder(), scales.shape(), -shift, kReal)
                                        : Expr();
  return Slice(GroupedLevels{levels, scales, zero_points, true}.Rows(indices), indices.rank(), 0,
               table.size(1));
}

}  // namespace

Expr DynamicProduct(Call& call, Expr x, Expr levels, Expr scale, Expr zero_point) {
  return WeightedProduct(call.known(), x, levels, scale, zero_point);
}

// cast(sums + a bias, if any) * (the input's scale * the weight's)
Expr AsScaledSums(Call& call) {
  const auto& all = call.importer().dynamic_quantization.sums;
  for (size_t side = 0; side < 2; ++side) {
    const Node* cast = MadeBy(call.input(side).value(), ops::kCast);
    const Node* scales = MadeBy(call.input(1 - side).value(), ops::kMultiply);
    if (cast == nullptr || scales == nullptr || cast->output()->type != kReal) continue;
    const Node* add = MadeBy(cast->inputs[0], ops::kAdd);
    const auto sums = all.find((add != nullptr ? add : cast)->inputs[0]);
    for (size_t own = 0; own < 2 && sums != all.end(); ++own) {
      if (scales->inputs[own] != sums->second.input_scale) continue;
      const Expr product = sums->second.scaled(call.builder()(scales->inputs[1 - own]));
      if (!product || add == nullptr) return product;
      return product + Cast(call.builder()(add->inputs[1]), kReal) * call.input(1 - side);
    }
  }
  return {};
}

Lowerings QuantizedLowerings() {
  using C = Call&;
  return {
      {"QuantizeLinear com.microsoft.QuantizeLinear",
       [](C c) -> Results { return Quantized(c, c.input(), 1, c.integer("axis", 1)); }},
      {"DequantizeLinear com.microsoft.DequantizeLinear", LowerDequantize},
      {"QLinearConv", LowerQuantizedConvolution},
      {"QLinearMatMul", LowerQuantizedMatmul},
      {"com.microsoft.QGemm", LowerQuantizedGemm},
      {"com.microsoft.QLinearAdd com.microsoft.QLinearMul", LowerQuantizedPair},
      {"com.microsoft.QLinearSigmoid com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSoftmax "
       "com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool",
       LowerQuantizedUnary},
      {"com.microsoft.QLinearConcat", LowerQuantizedConcat},
      {"com.microsoft.QLinearWhere",
       [](C c) -> Results {
         return Quantized(c, Where(c.input(), Dequantized(c, 1), Dequantized(c, 4)), 7);
       }},
      {"DynamicQuantizeLinear", LowerDynamicQuantize},
      {"MatMulInteger", LowerIntegerMatmul},
      {"ConvInteger", LowerIntegerConvolution},
      {"com.microsoft.MatMulIntegerToFloat", LowerIntegerMatmulToFloat},
      {"com.microsoft.DynamicQuantizeMatMul", LowerDynamicMatmul},
      {"com.microsoft.MatMulNBits", LowerBlockedMatmul},
      {"com.microsoft.GatherBlockQuantized", LowerBlockedGather},
  };
}

}  // namespace tallow::compiler::onnx
