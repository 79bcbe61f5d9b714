#include "delegates/vulkan/lowering/operators.h"

#include "delegates/blob/verify.h"
#include "delegates/vulkan/lowering/families.h"
#include "kernels/operators.h"

namespace tallow::vulkan {
namespace {

struct Row {
  const Operator* op;
  LoweringFunction lower;
  const char* (*why_not)(const KernelContext& call) = nullptr;
};

const char* WhyNotFloats(const KernelContext& call) {
  return call.input(0).type != DType::kFloat32 ? "the GPU has it only for float32" : nullptr;
}

#define TALLOW_MOVEMENT(name) {&ops::k##name, Lower##name},
#define TALLOW_INDEXING(name) {&ops::k##name, LowerIndexing, WhyNotIndexing},
#define TALLOW_ELEMENTWISE(name) {&ops::k##name, LowerElementwise, WhyNotElementwise},
#define TALLOW_REDUCTION(name) {&ops::k##name, LowerReduction, WhyNotReduction},
#define TALLOW_NORM(name) {&ops::k##name, LowerNorm, WhyNotFloats},
#define TALLOW_POOL(name) {&ops::k##name, LowerPool, WhyNotPool},
#define TALLOW_LAYER(name, kind) {&ops::k##name, Lower##kind, WhyNotLayer},
#define TALLOW_ATTENTION(name) {&ops::k##name, LowerAttention, WhyNotAttention},

// The positions are stored in files, so a new row goes at the end.
// clang-format off
constexpr Row kRows[] = {
    TALLOW_MOVEMENT(Reshape) TALLOW_MOVEMENT(Copy) TALLOW_MOVEMENT(Expand) TALLOW_MOVEMENT(Permute)
    TALLOW_MOVEMENT(Slice) TALLOW_MOVEMENT(SliceScatter) TALLOW_MOVEMENT(AsStrided)
    TALLOW_MOVEMENT(Concat) TALLOW_MOVEMENT(Pad) TALLOW_MOVEMENT(PadEdges)
    {&ops::kBitcast, LowerReshape},
    TALLOW_INDEXING(Index) TALLOW_INDEXING(IndexPut) TALLOW_INDEXING(Gather)
    TALLOW_INDEXING(Scatter)
    TALLOW_ELEMENTWISE(Chain) TALLOW_ELEMENTWISE(Cast) TALLOW_ELEMENTWISE(Add)
    TALLOW_ELEMENTWISE(Subtract) TALLOW_ELEMENTWISE(Multiply) TALLOW_ELEMENTWISE(Divide)
    TALLOW_ELEMENTWISE(Maximum) TALLOW_ELEMENTWISE(Minimum) TALLOW_ELEMENTWISE(Clamp)
    TALLOW_ELEMENTWISE(LeakyRelu) TALLOW_ELEMENTWISE(Abs) TALLOW_ELEMENTWISE(Negate)
    TALLOW_ELEMENTWISE(Sqrt) TALLOW_ELEMENTWISE(Rsqrt) TALLOW_ELEMENTWISE(Exp)
    TALLOW_ELEMENTWISE(Erf) TALLOW_ELEMENTWISE(Tanh) TALLOW_ELEMENTWISE(Sigmoid)
    TALLOW_ELEMENTWISE(Silu) TALLOW_ELEMENTWISE(Gelu) TALLOW_ELEMENTWISE(GeluTanh)
    TALLOW_ELEMENTWISE(HardSigmoid) TALLOW_ELEMENTWISE(HardSwish) TALLOW_ELEMENTWISE(Equal)
    TALLOW_ELEMENTWISE(NotEqual) TALLOW_ELEMENTWISE(Less) TALLOW_ELEMENTWISE(LessEqual)
    TALLOW_ELEMENTWISE(Where) TALLOW_ELEMENTWISE(Ceil) TALLOW_ELEMENTWISE(Floor)
    TALLOW_ELEMENTWISE(Round) TALLOW_ELEMENTWISE(Truncate) TALLOW_ELEMENTWISE(CopySign)
    TALLOW_ELEMENTWISE(Elu) TALLOW_ELEMENTWISE(Softplus) TALLOW_ELEMENTWISE(Acos)
    TALLOW_ELEMENTWISE(Acosh) TALLOW_ELEMENTWISE(Asin) TALLOW_ELEMENTWISE(Asinh)
    TALLOW_ELEMENTWISE(Atan) TALLOW_ELEMENTWISE(Atanh) TALLOW_ELEMENTWISE(Cos)
    TALLOW_ELEMENTWISE(Cosh) TALLOW_ELEMENTWISE(Erfc) TALLOW_ELEMENTWISE(Exp2)
    TALLOW_ELEMENTWISE(Expm1) TALLOW_ELEMENTWISE(Log) TALLOW_ELEMENTWISE(Log10)
    TALLOW_ELEMENTWISE(Log1p) TALLOW_ELEMENTWISE(Log2) TALLOW_ELEMENTWISE(Sin)
    TALLOW_ELEMENTWISE(Sinh) TALLOW_ELEMENTWISE(Tan) TALLOW_ELEMENTWISE(Atan2)
    TALLOW_ELEMENTWISE(Hypot) TALLOW_ELEMENTWISE(Power) TALLOW_ELEMENTWISE(Fmod)
    TALLOW_ELEMENTWISE(Remainder) TALLOW_ELEMENTWISE(FloorDivide) TALLOW_ELEMENTWISE(Prelu)
    TALLOW_ELEMENTWISE(BitwiseAnd) TALLOW_ELEMENTWISE(BitwiseOr) TALLOW_ELEMENTWISE(BitwiseXor)
    TALLOW_ELEMENTWISE(ShiftLeft) TALLOW_ELEMENTWISE(ShiftRight) TALLOW_ELEMENTWISE(Iota)
    TALLOW_ELEMENTWISE(SizeValue) TALLOW_ELEMENTWISE(Quantize) TALLOW_ELEMENTWISE(Dequantize)
    TALLOW_ELEMENTWISE(Lookup) TALLOW_ELEMENTWISE(QuantizedAdd)
    TALLOW_ELEMENTWISE(QuantizedMultiply)
    TALLOW_REDUCTION(Sum) TALLOW_REDUCTION(Mean) TALLOW_REDUCTION(Product) TALLOW_REDUCTION(Max)
    TALLOW_REDUCTION(Min) TALLOW_REDUCTION(ArgMax) TALLOW_REDUCTION(ArgMin) TALLOW_REDUCTION(CumSum)
    TALLOW_NORM(Softmax) TALLOW_NORM(LogSoftmax) TALLOW_NORM(LayerNorm) TALLOW_NORM(RmsNorm)
    TALLOW_NORM(AddLayerNorm) TALLOW_NORM(AddRmsNorm) TALLOW_NORM(GroupNorm)
    TALLOW_POOL(MaxPool) TALLOW_POOL(AveragePool) TALLOW_POOL(QuantizedAveragePool)
    {&ops::kResize, LowerResize, WhyNotFloats},
    TALLOW_LAYER(Linear, Linear) TALLOW_LAYER(FusedLinear, Linear) TALLOW_LAYER(Matmul, Matmul)
    TALLOW_LAYER(DynamicLinear, DynamicLinear) TALLOW_LAYER(Convolution, Convolution)
    TALLOW_LAYER(FusedConvolution, Convolution) TALLOW_LAYER(TransposedConvolution, Convolution)
    TALLOW_LAYER(QuantizedConvolution, Convolution) TALLOW_LAYER(QuantizedLinear, Convolution)
    TALLOW_ATTENTION(Attention) TALLOW_ATTENTION(StridedAttention) TALLOW_ATTENTION(CachedAttention)
};
// clang-format on
static_assert(std::size(kRows) <= kMayRound);

size_t IndexOf(blob::format::Op number) { return static_cast<uint8_t>(number) & ~kMayRound; }

const Row* FindRow(const Operator& op) {
  const Row* row = std::find_if(std::begin(kRows), std::end(kRows),
                                [&](const Row& own) { return own.op == &op; });
  return row != std::end(kRows) ? row : nullptr;
}

Status CheckOperator(blob::format::Op number, Diagnostic& diagnostic) {
  if (IndexOf(number) < std::size(kRows)) return {};
  return TALLOW_FAIL(diagnostic, kNewerFile, "the model has a Vulkan node that this runtime lacks");
}

}  // namespace

std::optional<uint8_t> NumberOf(const Operator& op) {
  const Row* row = FindRow(op);
  return row != nullptr ? std::optional<uint8_t>(row - kRows) : std::nullopt;
}

const Operator* OperatorOf(blob::format::Op number) { return kRows[IndexOf(number)].op; }

const char* WhyNot(const KernelContext& call) {
  const Row* row = FindRow(*call.op);
  if (row == nullptr) return "the GPU has no shader for it";
  if (call.output_count() != 1) return "it has several results";
  return row->why_not != nullptr ? row->why_not(call) : nullptr;
}

LoweringFunction LoweringOf(const Operator& op) { return FindRow(op)->lower; }

Status VerifyBlob(Bytes blob, const Weights& weights, Allocator& allocator,
                  Diagnostic& diagnostic) {
  return blob::Verify(blob, {kBlobIdentifier, kMaxRank, 8, CheckOperator}, weights, allocator,
                      diagnostic);
}

BlobPartition::BlobPartition(Bytes blob, const Weights& weights, Allocator& allocator)
    : Nodes(*blob::format::GetGraph(blob.data()), weights, allocator, vulkan::OperatorOf) {
  partition_.input_count = graph_.input_count();
  partition_.places.resize(external_count());
  for (const blob::format::Node* node : *graph_.nodes()) {
    partition_.may_round.push_back((static_cast<uint8_t>(node->op()) & kMayRound) != 0 &&
                                   vulkan::OperatorOf(node->op())->Has(kIsLayer));
  }
}

bool BlobPartition::Fit(const KernelContext& call) {
  const Diagnostic& diagnostic = call.diagnostic();
  failed_node_ = -1;
  ThrowIfFails(TakeSizes(call, &is_checked_), diagnostic);
  const bool was_checked = is_checked_;
  if (!is_checked_) {
    ThrowIfFails(ShapeValues(), diagnostic);
    partition_.values = {tensors_.data(), tensors_.size()};
    partition_.nodes = {calls_.data(), calls_.size()};
    for (const KernelContext& node : calls_) {
      ++failed_node_;
      ThrowIfFails(CheckCall(*node.op, node), diagnostic);
      if (const char* why = WhyNot(node)) RefuseAsUnfit(why);
    }
    failed_node_ = -1;
    is_checked_ = true;
  }
  ThrowIfFails(CheckOperands(call), diagnostic);
  return was_checked;
}

}  // namespace tallow::vulkan
