#include "compiler/frontends/pte/blob_nodes.h"

#include "compiler/ir/builders/algebra.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/elementwise.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/products.h"
#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler::pte {
namespace {

// XNNPACK's flags.
constexpr uint32_t kTransposesSecond = 1;
constexpr uint32_t kTransposesFirst = 2;
constexpr uint32_t kAlignsCorners = 8;

struct Call {
  template <typename Table>
  const Table& As() const {
    return VerifiedAs<Table>(node.content(), values.bytes());
  }
  Expr operator[](uint32_t id) const { return values.Real(id); }

  const blob::Node& node;
  std::string_view name;
  BlobValues& values;
};

struct Result {
  uint32_t id;
  Expr value;
};

void AllowOnly(uint32_t flags, uint32_t known) {
  // Whether to keep dimensions, which it always does, and how to store a weight.
  constexpr uint32_t kIdle = 0x40 | 0x20 | 0x10;
  if ((flags & ~(known | kIdle)) != 0) Unsupported(Text("it has XNNPACK's flags ", flags));
}

template <const Operator& kOp>
Result LiftUnary(const Call& call) {
  const auto& node = call.As<blob::Unary>();
  return {node.output(), Apply(kOp, call[node.input()])};
}

template <const Operator& kOp>
Result LiftBinary(const Call& call) {
  const auto& node = call.As<blob::Binary>();
  const Expr first = call[node.first()];
  return {node.output(), Apply(kOp, first, call[node.second()])};
}

Result LiftCopy(const Call& call) {
  const auto& node = call.As<blob::Unary>();
  return {node.output(), call[node.input()]};
}

Result LiftSquare(const Call& call) {
  const auto [id, x] = LiftCopy(call);
  return {id, x * x};
}

Result LiftSoftmax(const Call& call) {
  const auto [id, x] = LiftCopy(call);
  return {id, Apply(ops::kSoftmax, x, ops::AxisAttrs{x.rank() - 1})};
}

Result LiftGlobalPool(const Call& call) {
  const auto [id, x] = LiftCopy(call);
  return {id, Reduce(ops::kMean, x, {WrapAxis(-3, x.rank()), WrapAxis(-2, x.rank())})};
}

Result LiftLeakyRelu(const Call& call) {
  const auto& node = call.As<blob::WithParameter>();
  return {node.output(),
          Apply(ops::kLeakyRelu, call[node.input()], ops::LeakyReluAttrs{node.parameter()})};
}

Result LiftElu(const Call& call) {
  const auto& node = call.As<blob::WithParameter>();
  return {node.output(), Apply(ops::kElu, call[node.input()], ops::EluAttrs{node.parameter()})};
}

Result LiftPrelu(const Call& call) {
  const auto& node = call.As<blob::Binary>();
  const Expr x = call[node.first()];
  return {node.output(), Prelu(x, call[node.second()])};
}

Result LiftMatmul(const Call& call) {
  const auto& node = call.As<blob::Binary>();
  AllowOnly(node.flags(), kTransposesFirst | kTransposesSecond);
  const Expr first = (node.flags() & kTransposesFirst) != 0 ? MatrixTranspose(call[node.first()])
                                                            : call[node.first()];
  return {node.output(),
          Matmul(first, call[node.second()], (node.flags() & kTransposesSecond) != 0)};
}

Result LiftFullyConnected(const Call& call) {
  constexpr uint32_t kKeepsFloatWeights = 8;
  const auto& node = call.As<blob::FullyConnected>();
  AllowOnly(node.flags(), kTransposesSecond | kKeepsFloatWeights);
  const bool is_transposed = (node.flags() & kTransposesSecond) != 0;
  const Expr x = call[node.input()];
  const Expr bias = node.bias() != UINT32_MAX ? Flatten(call[node.bias()]) : Expr();
  if (call.values.IsRoundedDynamically(node.input()) && !is_transposed) {
    const std::optional<GroupedLevels> matrix = call.values.Matrix(node.weight());
    if (matrix && matrix->SuitsIntegerKernels())
      return {node.output(), IntegerLinear(x, *matrix, bias)};
  }
  const Expr weight = call[node.weight()];
  return {node.output(), Linear(x, is_transposed ? Transpose(weight, 0, 1) : weight, bias)};
}

template <typename Table>
Window WindowOf(const Table& node) {
  AllowOnly(node.flags(), 0);
  return {
      {node.height(), node.stride_y(), std::max(node.dilation_y(), 1U), node.top(), node.bottom()},
      {node.width(), node.stride_x(), std::max(node.dilation_x(), 1U), node.left(), node.right()}};
}

Result LiftConvolution(const Call& call) {
  const auto& node = call.As<blob::Convolution>();
  const Expr x = call[node.input()];
  const Expr weight = call[node.weight()];
  const Expr bias = call[node.bias()];
  Window window = WindowOf(node);
  x.builder().module().origins.back().rounds_input = call.values.IsRoundedDynamically(node.input());
  if (call.name == "Conv2d")
    return {node.output(), Convolution(x, weight, bias, node.groups(), window)};
  if (call.name == "DepthwiseConv2d")
    return {node.output(), Convolution(x, Transpose(weight, 0, 3), bias, node.groups(), window)};
  window[0].after = window[0].after - node.extra_y();
  window[1].after = window[1].after - node.extra_x();
  return {node.output(), TransposedConvolution(x, weight, bias, node.groups(), window)};
}

template <const Operator& kOp>
Result LiftPool(const Call& call) {
  const auto& node = call.As<blob::Pooling>();
  return {node.output(), Pool(call[node.input()], {kOp}, WindowOf(node))[0]};
}

Result LiftResize(const Call& call) {
  const auto& node = call.As<blob::Resize>();
  AllowOnly(node.flags(), kAlignsCorners);
  const Sampling sampling = {Sampling::kLinear, (node.flags() & kAlignsCorners) != 0
                                                    ? Sampling::kCorners
                                                    : Sampling::kHalfPixel};
  return {node.output(), Resample(Resample(call[node.input()], 2, node.width(), sampling), 1,
                                  node.height(), sampling)};
}

Result LiftTranspose(const Call& call) {
  const auto& node = call.As<blob::WithList>();
  return {node.output(), Permute(call[node.input()], ListOf<int>(node.list()))};
}

Result LiftReshape(const Call& call) {
  const auto& node = call.As<blob::WithList>();
  Dims shape = ListOf(node.list());
  std::replace(shape.begin(), shape.end(), SymInt(0), SymInt(-1));
  return {node.output(), ReshapeInferring(call[node.input()], shape)};
}

Result LiftSlice(const Call& call) {
  const auto& node = call.As<blob::Slice>();
  Expr x = call[node.input()];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (At(node.sizes(), axis) != 0)
      x = Slice(x, axis, At(node.starts(), axis), At(node.sizes(), axis));
  }
  return {node.output(), x};
}

Result LiftPad(const Call& call) {
  const auto& node = call.As<blob::Pad>();
  const Expr x = call[node.input()];
  Dims padding;
  for (int axis = 0; axis < x.rank(); ++axis)
    padding.insert(padding.end(), {At(node.before(), axis), At(node.after(), axis)});
  return {node.output(), Pad(x, padding, Like(x, double{node.fill()}))};
}

template <size_t kCount>
Result LiftConcat(const Call& call) {
  const auto& node = call.As<blob::Concat>();
  const uint32_t ids[] = {node.first(), node.second(), node.third(), node.fourth(), node.fifth()};
  List<Expr> parts;
  for (size_t i = 0; i < kCount; ++i) parts.push_back(call[ids[i]]);
  return {node.output(), Concat(parts, WrapAxis(node.axis(), parts[0].rank()))};
}

Result LiftAttention(const Call& call) {
  const auto& node = call.As<blob::Attention>();
  const List<Expr> operands = {call[node.query()], call[node.scale()], call[node.key()],
                               call[node.value()], call[node.mask()]};
  return {node.output(), Attention(operands[0] * operands[1], operands[2], operands[3], operands[4],
                                   {false, 0, 1.0})};
}

struct Kind {
  const char* name;
  Result (*lift)(const Call& call);
};

// In the order of their numbers, from 1.
constexpr Kind kKinds[] = {
    {"Add", LiftBinary<ops::kAdd>},
    {"FullyConnected", LiftFullyConnected},
    {"Softmax", LiftSoftmax},
    {"Sigmoid", LiftUnary<ops::kSigmoid>},
    {"StaticTranspose", LiftTranspose},
    {"Clamp", LiftCopy},
    {"Conv2d", LiftConvolution},
    {"Div", LiftBinary<ops::kDivide>},
    {"StaticResizeBilinear2D", LiftResize},
    {"StaticConstantPad", LiftPad},
    {"AvgPooling2d", LiftPool<ops::kAveragePool>},
    {"Minimum", LiftBinary<ops::kMinimum>},
    {"DepthwiseConv2d", LiftConvolution},
    {"MaxPooling2d", LiftPool<ops::kMaxPool>},
    {"Multiply", LiftBinary<ops::kMultiply>},
    {"Subtract", LiftBinary<ops::kSubtract>},
    {"Floor", LiftUnary<ops::kFloor>},
    {"Convert", LiftCopy},
    {"GlobalAvgPooling2d", LiftGlobalPool},
    {"StaticReshape", LiftReshape},
    {"ArgMaxPooling2d", nullptr},
    {"SquareRoot", LiftUnary<ops::kSqrt>},
    {"Ceiling", LiftUnary<ops::kCeil>},
    {"Hardswish", LiftUnary<ops::kHardSwish>},
    {"LeakyReLU", LiftLeakyRelu},
    {"Maximum", LiftBinary<ops::kMaximum>},
    {"Negate", LiftUnary<ops::kNegate>},
    {"Square", LiftSquare},
    {"ELU", LiftElu},
    {"Abs", LiftUnary<ops::kAbs>},
    {"PReLU", LiftPrelu},
    {"Concatenate2", LiftConcat<2>},
    {"Concatenate3", LiftConcat<3>},
    {"Concatenate4", LiftConcat<4>},
    {"StaticSlice", LiftSlice},
    {"ScaledDotProductAttention", LiftAttention},
    {"BatchMatrixMultiply", LiftMatmul},
    {"Concatenate5", LiftConcat<5>},
    {"ConvTranspose2d", LiftConvolution},
    {"ReciprocalSquareRoot", LiftUnary<ops::kRsqrt>},
    {"Log", LiftUnary<ops::kLog>},
    {"Gelu", LiftUnary<ops::kGelu>},
    {"Tanh", LiftUnary<ops::kTanh>},
    {"Exp", LiftUnary<ops::kExp>},
    {"Sin", LiftUnary<ops::kSin>},
    {"Copy", LiftCopy},
    {"Cos", LiftUnary<ops::kCos>},
    {"ApproxGelu", LiftUnary<ops::kGeluTanh>},
};

}  // namespace

void LiftNodes(BlobValues& values, Region& region, const Origin& call) {
  for (size_t i = 0; i < SizeOf(values.graph().nodes()); ++i) {
    const blob::Node& node = *values.graph().nodes()->Get(i);
    const size_t index = node.kind() - size_t{1};
    const Kind* kind = index < std::size(kKinds) ? &kKinds[index] : nullptr;
    const std::string name = kind != nullptr ? kind->name : Text("node of kind ", int{node.kind()});
    region.AtNode({"XNNPACK's " + name, Text(call.module_path, ".", i), call.source}, [&] {
      if (kind == nullptr || kind->lift == nullptr) throw UnknownOperator();
      const auto [id, x] = kind->lift({node, name, values});
      const ops::Bounds bounds = node.bounds() != nullptr
                                     ? ops::Bounds{node.bounds()->min(), node.bounds()->max()}
                                     : ops::Bounds();
      values.SetReal(id, bounds.IsUnbounded() ? x : Clamp(x, bounds.min, bounds.max));
    });
  }
}

}  // namespace tallow::compiler::pte
