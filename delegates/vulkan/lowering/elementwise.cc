// What computes in floats is a chain, if only of one step. Integers have a shader of their own.
#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "delegates/vulkan/lowering/strided.h"
#include "kernels/portable/chain.h"

namespace tallow::vulkan {
namespace {

using ops::Decode;
using ops::ElementOp;

// In the order of the constants in shaders/integers.comp.
constexpr const Operator* kIntegerOps[] = {
    &ops::kCast,       &ops::kAdd,       &ops::kSubtract,     &ops::kMultiply,
    &ops::kMaximum,    &ops::kMinimum,   &ops::kEqual,        &ops::kNotEqual,
    &ops::kLess,       &ops::kLessEqual, &ops::kBitwiseAnd,   &ops::kBitwiseOr,
    &ops::kBitwiseXor, &ops::kShiftLeft, &ops::kShiftRight,   &ops::kAbs,
    &ops::kNegate,     &ops::kWhere,     &ops::kDivide,       &ops::kFloorDivide,
    &ops::kFmod,       &ops::kRemainder, &ops::kQuantizedAdd, &ops::kQuantizedMultiply,
    &ops::kLookup,     &ops::kIota,      &ops::kSizeValue};

// As in shaders/element_ops.glsl.
constexpr int kQuantizeStep = 62;
constexpr int kDequantizeStep = 63;

int FindIntegerOp(const Operator* op) {
  const auto* found = std::find(std::begin(kIntegerOps), std::end(kIntegerOps), op);
  return found != std::end(kIntegerOps) ? static_cast<int>(found - kIntegerOps) : -1;
}

bool IsInFloats(const KernelContext& call) {
  if (call.op == &ops::kWhere) return call.output().type == DType::kFloat32;
  return call.op == &ops::kChain ||
         (call.input_count() > 0 && (IsFloat(call.input(0).type) || IsFloat(call.output().type)));
}

bool ReadsLongsAsFloats(const KernelContext& call) {
  bool has_longs = false;
  for (size_t i = 0; i < call.input_count(); ++i) has_longs |= call.input(i).type == DType::kInt64;
  return has_longs && IsInFloats(call);
}

struct Step {
  int op;
  int operands[3];  // as in a ChainStep
  double parameters[4];
};

std::vector<Step> StepsOf(const KernelContext& call) {
  if (call.op == &ops::kCast) return {};
  if (call.op == &ops::kQuantize) {
    const auto [range, scale] = Decode<ops::QuantizeAttrs>(call);
    const double zero = range.zero_point;
    return {{kQuantizeStep, {}, {1 / scale, range.min - zero, range.max - zero, zero}}};
  }
  if (call.op == &ops::kDequantize) {
    const auto [zero, scale] = Decode<ops::DequantizeAttrs>(call);
    return {{kDequantizeStep, {}, {static_cast<double>(zero), scale}}};
  }
  if (call.op != &ops::kChain) {
    const int last = static_cast<int>(call.input_count()) - 1;
    Step step = {ops::FindElementOp(call.op), {0, std::min(last, 1), last}, {}};
    std::copy(call.floats.begin(), call.floats.end(), step.parameters);
    return {step};
  }
  std::vector<Step> steps;
  for (int i = 0; i < ops::CountRecords<ops::ChainStep>(call); ++i) {
    const auto step = ops::DecodeRecord<ops::ChainStep>(call, i);
    const int c = step.op == static_cast<int>(ElementOp::kWhere) ? static_cast<int>(step.c()) : 0;
    steps.push_back({step.op, {step.a, step.b, c}, {step.parameters[0], step.parameters[1], 1}});
  }
  return steps;
}

void DescribeChain(const KernelContext& call, Launch& launch) {
  std::vector<Step> steps = StepsOf(call);
  const auto inputs = static_cast<int>(call.input_count());
  uint64_t used = 0;
  Words packed;
  for (const Step& step : steps) {
    used |= uint64_t{1} << step.op;
    int bytes = step.op;
    for (int i = 0; i < 3; ++i) {
      const int operand = step.operands[i];
      bytes |= (operand < inputs ? operand : operand - inputs + ops::kMaxChainInputs)
               << 8 * (i + 1);
    }
    packed.Add(bytes);
  }
  const auto is_rare = [](const Step& step) {
    return step.op >= static_cast<int>(ElementOp::kElu) &&
           step.op < static_cast<int>(ElementOp::kPrelu);
  };
  launch.shader = ReadsLongsAsFloats(call) || std::any_of(steps.begin(), steps.end(), is_rare)
                      ? "chain_rare"
                      : "chain";
  launch.operations = 10 * static_cast<double>(steps.size());
  launch.constants.Add(steps.size(), static_cast<uint32_t>(used), static_cast<uint32_t>(used >> 32))
      .Add(packed);
  steps.resize(ops::kMaxChainSteps);
  for (const Step& step : steps) {
    for (const double parameter : step.parameters) launch.params.Add(parameter);
  }
}

void DescribeIntegers(const KernelContext& call, Launch& launch) {
  const bool is_pair = call.op == &ops::kQuantizedAdd || call.op == &ops::kQuantizedMultiply;
  const auto [left, right, range] =
      is_pair ? Decode<ops::QuantizedPairAttrs>(call) : ops::QuantizedPairAttrs();
  const uint64_t constant =
      call.op == &ops::kSizeValue ? Decode<ops::SizeValueAttrs>(call).value : 0;
  launch.shader = "integers";
  launch.constants.Add(FindIntegerOp(call.op));
  launch.params.Add(left.zero_point, left.ratio, right.zero_point, right.ratio, range.zero_point,
                    range.min, range.max, 0, static_cast<uint32_t>(constant),
                    static_cast<uint32_t>(constant >> 32));
}

void ProbeElementwise(const KernelContext& real, Probe& probe) {
  const Shape shapes[] = {{9, 24}, {24}, {9, 1}};
  for (size_t i = 0; i < real.input_count(); ++i) {
    const DType type = real.input(i).type;
    const bool is_table = real.op == &ops::kLookup && i == 1;
    const Shape shape = is_table ? Shape{256} : shapes[i % std::size(shapes)];
    if (IsFloat(type)) {
      probe.AddInput(type, shape);
    } else if (type == DType::kBool) {
      probe.AddInput(type, shape, 0, 1);
    } else {
      // A divisor or a shift is input 1.
      probe.AddInput(type, shape, i == 1 || type == DType::kUInt8 ? 1 : -100, i == 1 ? 7 : 100);
    }
  }
  probe.SetResult(real.output().type,
                  real.op == &ops::kSizeValue ? Shape() : shapes[real.op == &ops::kIota ? 1 : 0]);
  probe.outliers = real.op == &ops::kChain ? 2 : 0;
}

}  // namespace

const char* WhyNotElementwise(const KernelContext& call) {
  if (!IsInFloats(call) && FindIntegerOp(call.op) < 0) return "the GPU has it only for floats";
  const bool only_moves = call.op == &ops::kWhere || call.op == &ops::kSizeValue;
  bool has_doubles = call.output().type == DType::kFloat64;
  for (size_t i = 0; i < call.input_count(); ++i)
    has_doubles |= call.input(i).type == DType::kFloat64;
  if (has_doubles && !only_moves) return "the GPU does not compute in float64";
  for (const Step& step : IsInFloats(call) ? StepsOf(call) : std::vector<Step>()) {
    if (step.op == static_cast<int>(ElementOp::kInverseErf)) return "the GPU lacks inverse_erf";
  }
  return nullptr;
}

void LowerElementwise(Lowering& l) {
  const KernelContext& call = l.call();
  const Shape& shape = call.output().shape;
  const Lowering::Tried tried(l, ProbeElementwise);
  Launch launch;
  std::vector<Strided> inputs;
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (call.op == &ops::kLookup && i == 1) {
      launch.operands[3] = l.WholeInput(i);
    } else {
      inputs.push_back(Strided::Broadcast(l.Input(i), call.input(i).shape, shape.rank));
    }
  }
  Points points(shape, Strided::Contiguous(l.Result(), shape), inputs);
  const bool fours = l.Chooses(points.HasFours() && !ReadsLongsAsFloats(call));
  if (fours) points.TakeFours();
  launch.constants.Add(fours);
  IsInFloats(call) ? DescribeChain(call, launch) : DescribeIntegers(call, launch);
  points.Run(l, launch);
}

}  // namespace tallow::vulkan
