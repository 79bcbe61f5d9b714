// The operators that torchao's quantized tensors are traced to.
#include <cfloat>
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// The input with each dimension split into its blocks and their length.
struct Blocks {
  explicit Blocks(AtenCall& call) {
    const Expr x = call.tensor("input");
    const Dims lengths = call.sizes("block_size");
    for (int axis = 0; axis < x.rank(); ++axis) {
      const SymInt& length = lengths[axis];
      if (length != x.size(axis) || length == 1) {
        shape.push_back(x.size(axis) / length);
        counts.push_back(shape.back());
      }
      if (length == 1) continue;
      within.push_back(static_cast<int>(shape.size()));
      shape.push_back(length);
      counts.emplace_back(1);
    }
  }

  Dims shape;
  Dims counts;  // the shape of the parameters
  List<int> within;
};

std::pair<double, double> LevelsOf(AtenCall& call, DType type) {
  if (IsFloat(type) || type == DType::kBool) Unsupported("its levels are not integers");
  const double count = std::ldexp(1.0, 8 * static_cast<int>(ElementBytes(type)));
  const double first = type == DType::kUInt8 ? 0 : -count / 2;
  return {call.real("quant_min", first), call.real("quant_max", first + count - 1)};
}

Expr ZeroPoints(AtenCall& call) {
  const Expr given = call.tensor("zero_point");
  return given && Count(given.shape()) != 0 ? given : Expr();
}

Results LowerChoose(AtenCall& call) {
  call.ignore({"target_dtype", "scale_dtype", "zero_point_dtype"});
  const Blocks blocks(call);
  const Expr x = Reshape(call.tensor("input"), blocks.shape);
  const double first = call.real("quant_min", NAN);
  const double last = call.real("quant_max", NAN);
  if (std::isnan(first + last)) Unsupported("it leaves out its first or last level");
  const Expr least = Clamp(Reduce(ops::kMin, x, blocks.within), -HUGE_VAL, 0);
  const Expr most = Clamp(Reduce(ops::kMax, x, blocks.within), 0, HUGE_VAL);
  const std::string mapping = call.text("mapping_type");
  const Expr step = mapping == "ASYMMETRIC" ? (most - least) / (last - first)
                    : mapping == "SYMMETRIC"
                        ? Apply(ops::kMaximum, -least, most) / ((last - first) / 2)
                        : Apply(ops::kMaximum, least / first, most / last);
  const Expr scale =
      Clamp(step, call.real("eps", x.type() == DType::kFloat16 ? 0x1p-14 : FLT_MIN), HUGE_VAL);
  return {
      call.Shaped(scale),
      mapping == "ASYMMETRIC"
          ? call.Shaped(Clamp(first - Apply(ops::kRound, least / scale), first, last), 1)
          : Full(call.builder(), call.shape(1), std::trunc((last + first + 1) / 2), call.type(1))};
}

Results LowerQuantize(AtenCall& call) {
  call.ignore({"output_dtype"});
  const Blocks blocks(call);
  const DType type = call.CommonType({"input", "scale"});
  const Expr factor = Cast(1 / Reshape(call.tensor("scale"), blocks.counts), type);
  Expr levels = Apply(ops::kRound, Reshape(call.operand("input", type), blocks.shape) * factor);
  if (const Expr zero = ZeroPoints(call))
    levels = levels + Reshape(Cast(zero, type), blocks.counts);
  const auto [first, last] = LevelsOf(call, call.type());
  return call.Shaped(Clamp(levels, first, last));
}

// Notes a matrix of weights, for the layers that read it.
void Remember(AtenCall& call, Expr matrix) {
  const Expr levels = call.tensor("input");
  const Dims lengths = call.sizes("block_size");
  if (levels.rank() != 2 || levels.type() != DType::kInt8 || !levels.value()->constant) return;
  const Dims counts = {levels.size(0) / lengths[0], levels.size(1) / lengths[1]};
  const auto by_row = [&](Expr x) {
    return RepeatAxis(Reshape(Cast(x, DType::kFloat32), counts), 0, lengths[0], false);
  };
  const auto [first, last] = LevelsOf(call, levels.type());
  GroupedLevels weight = {levels, by_row(call.tensor("scale")), {}, first >= -8 && last <= 7};
  if (const Expr zero = ZeroPoints(call); zero && IsConstantZero(zero)) {
    AssertAll(zero == 0);  // as it may yet be made replaceable
  } else if (zero) {
    weight.zero_points = by_row(zero);
  }
  call.scope().integer_weights[matrix.value()] = weight;
}

Results LowerDequantize(AtenCall& call) {
  call.ignore({"input_dtype", "output_dtype", "quant_min", "quant_max"});
  const Blocks blocks(call);
  const DType type = ComputeType(call.type());
  Expr x = Reshape(call.operand("input", type), blocks.shape);
  if (const Expr zero = ZeroPoints(call)) x = x - Reshape(Cast(zero, type), blocks.counts);
  const Expr result =
      Cast(call.Shaped(x * Reshape(call.operand("scale", type), blocks.counts)), call.type());
  Remember(call, result);
  return result;
}

// Whether only conversions to floats read the tensor, perhaps after one subtraction.
bool IsOnlyConverted(const Scope& scope, const std::string& name, bool may_subtract) {
  const auto is_it = [&](const Argument& x) { return x.text == name; };
  const Argument* difference = nullptr;
  for (const ExportedNode& node : scope.graph.nodes) {
    const List<const Argument*> inputs = node.SpreadInputs();
    if (std::none_of(inputs.begin(), inputs.end(), [&](const Argument* x) { return is_it(*x); }) ||
        node.outputs.empty() || node.outputs[0].kind != Argument::kTensor)
      continue;
    const DType type = scope.Meta(node.outputs[0]).type();
    if (IsFloat(type) && type != DType::kFloat64) continue;
    if (!may_subtract || difference != nullptr || node.target.find("aten.sub") == std::string::npos)
      return false;
    difference = &node.outputs[0];
  }
  return std::none_of(scope.graph.outputs.begin(), scope.graph.outputs.end(), is_it) &&
         (difference == nullptr || IsOnlyConverted(scope, difference->text, false));
}

// The integer kernels give their sums as float32, which is exact enough if the model converts them
// anyway. On a CPU with VNNI, torchao adds 128 to the input, and takes that off the sums again.
Results LowerIntegerProduct(AtenCall& call) {
  const Expr x = call.self();
  const Expr matrix = call.tensor("mat2");
  const bool is_shifted = x.type() == DType::kUInt8;
  if (!IsOnlyConverted(call.scope(), call.results()[0]->text, is_shifted))
    return Matmul(Cast(x, DType::kInt32), Cast(matrix, DType::kInt32));
  const Expr weight = Dequantize(Transpose(matrix, 0, 1), {1, 0});
  const Expr sums = Linear(Dequantize(SignedLevels(x), {1, 0}), weight);
  if (!is_shifted) return sums;
  return Cast(sums, DType::kInt32) + Reduce(ops::kSum, Cast(matrix, DType::kInt32), {0}) * 128;
}

// Looks through conversions, and transposes that cancel.
const GroupedLevels* LevelsBehind(const AtenCall& call, const Value* matrix) {
  bool is_transposed = false;
  for (;;) {
    const auto found = call.scope().integer_weights.find(matrix);
    if (found != call.scope().integer_weights.end())
      return is_transposed ? nullptr : &found->second;
    const bool transposes = matrix->rank() == 2 && MadeBy(matrix, ops::kPermute) != nullptr;
    if (!transposes && (MadeBy(matrix, ops::kCast) == nullptr || !IsFloat(matrix->type)))
      return nullptr;
    is_transposed ^= transposes;
    matrix = matrix->producer->inputs[0];
  }
}

}  // namespace

Expr IntegerLinear(AtenCall& call, Expr x, Expr weight, Expr bias) {
  const GroupedLevels* levels = LevelsBehind(call, weight.value());
  if (levels == nullptr || !levels->SuitsIntegerKernels() || x.type() != DType::kFloat32) return {};
  return IntegerLinear(x, *levels, bias);
}

Expr IntegerEmbedding(AtenCall& call, Expr table, Expr indices) {
  const GroupedLevels* levels = LevelsBehind(call, table.value());
  return levels != nullptr ? levels->Rows(indices) : Expr();
}

Lowerings TorchaoLowerings() {
  return {{"torchao.choose_qparams_affine", LowerChoose},
          {"torchao.quantize_affine", LowerQuantize},
          {"torchao.dequantize_affine", LowerDequantize},
          {"_int_mm", LowerIntegerProduct}};
}

}  // namespace tallow::compiler
