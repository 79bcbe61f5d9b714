#include "delegates/xnnpack/backend/node_table.h"

#include <array>
#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/dynamic_linear.h"
#include "kernels/portable/quantization.h"
#include "kernels/portable/shapes.h"

#ifdef TALLOW_SELECTION
#include TALLOW_SELECTION
#else
#define TALLOW_SELECTED_XNNPACK_NODES UINT64_MAX
#endif

namespace tallow::xnnpack {
namespace {

uint32_t In(const KernelContext& call, size_t index = 0) {
  return index < call.input_count() ? call.input_ids[index] : XNN_INVALID_VALUE_ID;
}
uint32_t Out(const KernelContext& call) { return call.output_ids[0]; }
float SlopeOf(const KernelContext& call) {
  return static_cast<float>(ops::Decode<ops::LeakyReluAttrs>(call).negative_slope);
}

int64_t GroupsOf(const KernelContext& call) {
  return ops::Decode<ops::ConvolutionAttrs>(call).groups;
}

// Of a clamp or a layer. Int8 tensors have the scale 1, as their layers' weights carry the ratios
// of the real ones.
struct Range {
  explicit Range(const KernelContext& call) {
    auto bounds = ops::Decode<ops::Bounds>(call);  // the first floats of each
    if (call.output().type == DType::kInt8) {
      const ops::Int8Range range = ops::Decode<ops::QuantizedLayerAttrs>(call).range;
      bounds.min = range.min - range.zero_point;
      bounds.max = range.max - range.zero_point;
    }
    min = static_cast<float>(bounds.min);
    max = static_cast<float>(bounds.max);
  }

  float min;
  float max;
};

struct Dims {
  Dims() = default;
  explicit Dims(const Shape& shape) { std::copy(shape.begin(), shape.end(), values); }
  size_t values[kMaxRank] = {};
};

template <xnn_unary_operator kType>
xnn_status DefineUnary(xnn_subgraph_t subgraph, const KernelContext& call) {
  xnn_unary_params params = {};
  if (kType == xnn_unary_clamp) params.clamp = {Range(call).min, Range(call).max};
  if (kType == xnn_unary_leaky_relu) params.leaky_relu = {SlopeOf(call)};
  return xnn_define_unary(subgraph, kType, &params, In(call), Out(call), 0);
}

template <xnn_binary_operator kType>
xnn_status DefineBinary(xnn_subgraph_t subgraph, const KernelContext& call) {
  return xnn_define_binary(subgraph, kType, nullptr, In(call), In(call, 1), Out(call), 0);
}

template <xnn_reduce_operator kType>
xnn_status DefineReduction(xnn_subgraph_t subgraph, const KernelContext& call) {
  Dims axes;
  size_t count = 0;
  const auto [first, end] = ops::Decode<ops::ReduceAttrs>(call);
  for (int axis = first; axis < end; ++axis) axes.values[count++] = axis;
  return xnn_define_static_reduce(subgraph, kType, count, axes.values, In(call), Out(call),
                                  XNN_FLAG_KEEP_DIMS);
}

xnn_status DefineReshape(xnn_subgraph_t subgraph, const KernelContext& call) {
  const Shape& shape = call.output().shape;
  return xnn_define_static_reshape(subgraph, shape.rank, Dims(shape).values, In(call), Out(call),
                                   0);
}

xnn_status DefinePermute(xnn_subgraph_t subgraph, const KernelContext& call) {
  const auto order = ops::Decode<ops::PermuteAttrs>(call).order;
  Dims axes;
  std::copy(order.begin(), order.end(), axes.values);
  return xnn_define_static_transpose(subgraph, order.size(), axes.values, In(call), Out(call), 0);
}

xnn_status DefineSlice(xnn_subgraph_t subgraph, const KernelContext& call) {
  const Shape& shape = call.output().shape;
  Dims offsets;
  const auto slice = ops::Decode<ops::SliceAttrs>(call);
  offsets.values[slice.axis] = slice.start;
  return xnn_define_static_slice(subgraph, shape.rank, offsets.values, Dims(shape).values, In(call),
                                 Out(call), 0);
}

xnn_status DefinePad(xnn_subgraph_t subgraph, const KernelContext& call) {
  if (call.input(0).shape == call.output().shape) return DefineReshape(subgraph, call);
  const auto padding = ops::Decode<ops::PadAttrs>(call).padding;
  Dims before;
  Dims after;
  for (int i = 0; i < padding.size(); ++i) {
    before.values[i] = padding[i].before;
    after.values[i] = padding[i].after;
  }
  return xnn_define_static_constant_pad(subgraph, before.values, after.values,
                                        *call.input(1).as<float>(), In(call), Out(call), 0);
}

xnn_status DefineConcat(xnn_subgraph_t subgraph, const KernelContext& c) {
  switch (c.input_count()) {
    case 2:
      return xnn_define_concatenate2(subgraph, ops::AxisOf(c), In(c), In(c, 1), Out(c), 0);
    case 3:
      return xnn_define_concatenate3(subgraph, ops::AxisOf(c), In(c), In(c, 1), In(c, 2), Out(c),
                                     0);
    case 4:
      return xnn_define_concatenate4(subgraph, ops::AxisOf(c), In(c), In(c, 1), In(c, 2), In(c, 3),
                                     Out(c), 0);
    default:
      return xnn_status_invalid_parameter;
  }
}

xnn_status DefineLinear(xnn_subgraph_t subgraph, const KernelContext& c) {
  return xnn_define_fully_connected(subgraph, Range(c).min, Range(c).max, In(c), In(c, 1), In(c, 2),
                                    Out(c), 0);
}

xnn_status DefineMatmul(xnn_subgraph_t subgraph, const KernelContext& call) {
  return xnn_define_batch_matrix_multiply(
      subgraph, In(call), In(call, 1), Out(call),
      ops::Decode<ops::MatmulAttrs>(call).b_is_transposed ? XNN_FLAG_TRANSPOSE_B : 0);
}

xnn_status DefineConvolution(xnn_subgraph_t subgraph, const KernelContext& c) {
  const auto [z, y, x] = ops::Window(c).axes;
  const Shape& weight = c.input(1).shape;
  const int64_t groups = GroupsOf(c);
  return xnn_define_convolution_2d(subgraph, y.before, x.after, y.after, x.before, y.kernel,
                                   x.kernel, y.stride, x.stride, y.dilation, x.dilation, groups,
                                   weight[3], weight[0] / groups, Range(c).min, Range(c).max, In(c),
                                   In(c, 1), In(c, 2), Out(c), 0);
}

xnn_status DefineTransposedConvolution(xnn_subgraph_t subgraph, const KernelContext& c) {
  const auto [z, y, x] = ops::Window(c).axes;
  const Shape& weight = c.input(1).shape;
  const int64_t groups = GroupsOf(c);
  const auto cut = [](const ops::WindowAxis& axis) { return std::max<int64_t>(axis.after, 0); };
  return xnn_define_deconvolution_2d(
      subgraph, y.before, cut(x), cut(y), x.before, cut(y) - y.after, cut(x) - x.after, y.kernel,
      x.kernel, y.stride, x.stride, y.dilation, x.dilation, groups, weight[3], weight[0] / groups,
      Range(c).min, Range(c).max, In(c), In(c, 1), In(c, 2), Out(c), 0);
}

xnn_status DefineMaxPool(xnn_subgraph_t subgraph, const KernelContext& call) {
  const auto [z, y, x] = ops::Window(call).axes;
  return xnn_define_max_pooling_2d(subgraph, y.before, x.after, y.after, x.before, y.kernel,
                                   x.kernel, y.stride, x.stride, 1, 1, -INFINITY, INFINITY,
                                   In(call), Out(call), 0);
}

xnn_status DefineAveragePool(xnn_subgraph_t subgraph, const KernelContext& call) {
  const auto [z, y, x] = ops::Window(call).axes;
  return xnn_define_average_pooling_2d(subgraph, y.before, x.after, y.after, x.before, y.kernel,
                                       x.kernel, y.stride, x.stride, -INFINITY, INFINITY, In(call),
                                       Out(call), 0);
}

// XNNPACK rounds each row as a whole.
xnn_status DefineDynamicLinear(xnn_subgraph_t subgraph, const KernelContext& c) {
  uint32_t rounded = XNN_INVALID_VALUE_ID;
  const Shape& shape = c.input(0).shape;
  xnn_status status = xnn_define_dynamically_quantized_tensor_value(
      subgraph, xnn_datatype_qdint8, shape.rank, 1, Dims(shape).values, XNN_INVALID_VALUE_ID, 0,
      &rounded);
  if (status == xnn_status_success)
    status = xnn_define_unary(subgraph, xnn_unary_convert, nullptr, In(c), rounded, 0);
  if (status != xnn_status_success) return status;
  return xnn_define_fully_connected(subgraph, Range(c).min, Range(c).max, rounded, In(c, 1),
                                    In(c, ops::DynamicLinear::kBias), Out(c), 0);
}

const char* BoundsLimit(const KernelContext& call) {
  return Range(call).min < Range(call).max ? nullptr : "XNNPACK needs a min below the max";
}

const char* SlopeLimit(const KernelContext& call) {
  return std::isfinite(SlopeOf(call)) ? nullptr : "XNNPACK needs a finite slope";
}

const char* SliceLimit(const KernelContext& call) {
  return ops::Decode<ops::SliceAttrs>(call).step == 1 ? nullptr
                                                      : "XNNPACK has no slice with a step";
}

const char* PadLimit(const KernelContext& call) {
  return call.input(1).data != nullptr ? nullptr : "XNNPACK pads only with a constant";
}

// XNNPACK adds one term after the other in float32, so its error grows with their number. Products
// of weights have both signs and lose less.
constexpr int64_t kMostTerms = 512;
constexpr int64_t kMostProducts = 1 << 14;

const char* LengthLimit(int64_t length, int64_t most) {
  return length <= most ? nullptr : "XNNPACK loses digits in long sums";
}

const char* SumLimit(const KernelContext& call) {
  return LengthLimit(call.input(0).count() / call.output().count(), kMostTerms);
}

// Its kernels flush a step on the way to each weight, so chances below e^-80 are wrong.
const char* SoftmaxLimit(const KernelContext& /*call*/) {
  return "XNNPACK's softmax loses its tail";
}

const char* MatmulLimit(const KernelContext& call) {
  return LengthLimit(call.input(0).shape.back(), 4 * kMostTerms);
}

const char* LayerLimit(const KernelContext& call) {
  const Tensor& weight = call.input(1);
  const int64_t products = IsFloat(weight.type) ? weight.count() / weight.shape[0] : 0;
  const char* limit = LengthLimit(products, kMostProducts);
  return limit != nullptr ? limit : BoundsLimit(call);
}

const char* WeightsLimit(const KernelContext& call) {
  for (size_t i = 1; i < call.input_count(); ++i) {
    if (call.input(i).data == nullptr) return "XNNPACK needs constant weights";
  }
  return LayerLimit(call);
}

const char* LinearLimit(const KernelContext& call) {
  return call.input(1).type == DType::kFloat32 ? LayerLimit(call) : WeightsLimit(call);
}

const char* ConvolutionLimit(const KernelContext& call) {
  return call.input(0).rank() != 4 ? "XNNPACK has no 3-D convolution" : WeightsLimit(call);
}

const char* DynamicLinearLimit(const KernelContext& call) {
  const ops::DynamicLinear layer(call);
  if (layer.epilogue.activation != ops::kNoActivation ||
      call.input_count() > ops::DynamicLinear::kAddend)
    return "XNNPACK lacks what is fused into it";
  if (layer.has_nibbles && layer.depth % layer.group() != 0) return "XNNPACK needs whole groups";
  return WeightsLimit(call);
}

const char* QuantizedLimit(const KernelContext& call) {
  if (call.input_count() > kResidual || call.output().type != DType::kInt8)
    return "XNNPACK lacks what is fused into it";
  return call.op == &ops::kQuantizedLinear ? WeightsLimit(call) : ConvolutionLimit(call);
}

// The shape functions of layers have checked the types of their weights.
bool HasType(const NodeKind& kind, const KernelContext& call, size_t operand) {
  const DType type = operand < call.input_count() ? call.input(operand).type : call.output().type;
  return type == DType::kFloat32 || kind.limit == QuantizedLimit ||
         kind.op == &ops::kDynamicLinear ||
         (type == DType::kFloat16 && operand == 1 && call.input(0).type == DType::kFloat32);
}

const char* TransposedConvolutionLimit(const KernelContext& call) {
  for (const ops::WindowAxis& axis : ops::Window(call).axes) {
    // Below that, its sizes underflow.
    if (axis.output < axis.stride) return "XNNPACK needs an output as large as the stride";
    if (axis.before < 0 || -axis.after >= axis.stride) return "XNNPACK lacks this output padding";
  }
  return ConvolutionLimit(call);
}

const char* PoolLimit(const KernelContext& call) {
  if (call.input(0).rank() != 4) return "XNNPACK has no 3-D pooling";
  if (call.output_count() > 1) return "XNNPACK gives no indices";
  const ops::Window window(call);
  for (const ops::WindowAxis& axis : window.axes) {
    if (axis.kernel == 0) return "XNNPACK has no adaptive pooling";
    if (axis.stride > axis.kernel || axis.dilation != 1) return "XNNPACK has no pooling with gaps";
    if (std::max(axis.before, axis.after) >= axis.kernel)
      return "XNNPACK needs input in each window";
  }
  return window.axes[1].kernel * window.axes[2].kernel > 1 ? nullptr : "XNNPACK has no 1x1 pooling";
}

const char* AveragePoolLimit(const KernelContext& call) {
  const auto [z, y, x] = ops::Window(call).axes;
  const int64_t divisor = ops::Decode<ops::PoolAttrs>(call).divisor;
  const bool counts_inside = divisor == ops::kCountInside ||
                             (divisor == ops::kCountWithPadding && y.before + x.before == 0);
  if (!counts_inside) return "XNNPACK divides only by the number of inputs";
  const char* limit = PoolLimit(call);
  return limit != nullptr ? limit : LengthLimit(y.kernel * x.kernel, kMostTerms);
}

// In the order of schema::xnnpack::Op.
constexpr NodeKind kKinds[] = {
    {&ops::kAbs, DefineUnary<xnn_unary_abs>},
    {&ops::kAdd, DefineBinary<xnn_binary_add>},
    {&ops::kAveragePool, DefineAveragePool, AveragePoolLimit},
    {&ops::kClamp, DefineUnary<xnn_unary_clamp>, BoundsLimit},
    {&ops::kConcat, DefineConcat},
    {&ops::kConvolution, DefineConvolution, ConvolutionLimit},
    {&ops::kDivide, DefineBinary<xnn_binary_divide>},
    {&ops::kGelu, DefineUnary<xnn_unary_gelu>},
    {&ops::kHardSwish, DefineUnary<xnn_unary_hardswish>},
    {&ops::kLeakyRelu, DefineUnary<xnn_unary_leaky_relu>, SlopeLimit},
    {&ops::kLinear, DefineLinear, LinearLimit},
    {&ops::kMatmul, DefineMatmul, MatmulLimit},
    {&ops::kMaxPool, DefineMaxPool, PoolLimit},
    {&ops::kMean, DefineReduction<xnn_reduce_mean>, SumLimit},
    {&ops::kMultiply, DefineBinary<xnn_binary_multiply>},
    {&ops::kNegate, DefineUnary<xnn_unary_negate>},
    {&ops::kPad, DefinePad, PadLimit},
    {&ops::kPermute, DefinePermute},
    {&ops::kReshape, DefineReshape},
    {&ops::kSigmoid, DefineUnary<xnn_unary_sigmoid>},
    {&ops::kSlice, DefineSlice, SliceLimit},
    {&ops::kSoftmax, nullptr, SoftmaxLimit},
    {&ops::kSubtract, DefineBinary<xnn_binary_subtract>},
    {&ops::kSum, DefineReduction<xnn_reduce_sum>, SumLimit},
    {&ops::kTanh, DefineUnary<xnn_unary_tanh>},
    {&ops::kTransposedConvolution, DefineTransposedConvolution, TransposedConvolutionLimit},
    {&ops::kDynamicLinear, DefineDynamicLinear, DynamicLinearLimit},
    {&ops::kQuantizedConvolution, DefineConvolution, QuantizedLimit},
    {&ops::kQuantizedLinear, DefineLinear, QuantizedLimit},
};
static_assert(std::size(kKinds) == static_cast<size_t>(schema::xnnpack::Op::MAX) + 1);

// Only this copy is linked, so XNNPACK's code for the other rows is dropped.
constexpr auto kSelectedKinds = [] {
  std::array<NodeKind, std::size(kKinds)> selected = {};
  for (size_t i = 0; i < selected.size(); ++i) {
    if ((uint64_t{TALLOW_SELECTED_XNNPACK_NODES} >> i & 1) != 0) selected[i] = kKinds[i];
  }
  return selected;
}();

}  // namespace

const NodeKind& KindOf(schema::xnnpack::Op op) { return kSelectedKinds[static_cast<size_t>(op)]; }

bool NeedsFiniteInput(const KernelContext& call) {
  const auto is = [&](schema::xnnpack::Op op) { return call.op == KindOf(op).op; };
  if (is(schema::xnnpack::Op::DynamicLinear)) return true;  // it rounds them to int8
  const bool convolves = is(schema::xnnpack::Op::Convolution);
  // Some kernels read channels in fours, and tell those past the end by a weight of 0.
  if (is(schema::xnnpack::Op::Matmul) || is(schema::xnnpack::Op::Linear))
    return call.input(0).shape.back() % 4 != 0;
  if (!convolves && !is(schema::xnnpack::Op::TransposedConvolution)) return false;
  const Shape& weight = call.input(1).shape;
  // A depthwise kernel fills its taps up to a fixed number with other pixels, and weighs them with
  // 0.
  const int64_t taps = weight[1] * weight[2];
  const bool is_depthwise = convolves && weight.back() == 1 && weight[0] == GroupsOf(call);
  return is_depthwise ? taps != 9 && taps != 25 : weight.back() % 4 != 0;
}

const char* FindLimit(const NodeKind& kind, const KernelContext& call) {
  for (size_t i = 0; i <= call.input_count(); ++i) {
    const Tensor& tensor = i < call.input_count() ? call.input(i) : call.output();
    if (!HasType(kind, call, i)) return "XNNPACK is used only for float32 and quantized layers";
    if (tensor.rank() > XNN_MAX_TENSOR_DIMS) return "XNNPACK takes at most 6 dimensions";
    if (tensor.count() == 0) return "XNNPACK takes no empty tensors";
  }
  if (call.output().rank() == 0) return "its result is a scalar";
  return kind.limit != nullptr ? kind.limit(call) : nullptr;
}

}  // namespace tallow::xnnpack
