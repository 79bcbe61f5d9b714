// Operators that make tensors from numbers.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Results LowerFull(AtenCall& call) {
  call.ignore({"self", "size", "stride", "physical_layout"});
  for (const char* name : {"fill_value", "value", "s"}) {
    if (call.has(name)) return Expand(call.operand(name, call.type()), call.shape());
  }
  return Full(call.builder(), call.shape(), call.name_has("ones") ? 1 : 0, call.type());
}

Results LowerArange(AtenCall& call) {
  const DType type = IsFloat(call.type()) ? DType::kFloat64 : DType::kInt64;
  const SymInt step = call.has_shape() ? 0 : call.size("step", 1);
  const SymInt count = call.has_shape() ? call.shape().at(0)
                                        : Max(-((call.size("start") - call.size("end")) / step), 0);
  call.ignore({"end"});
  Expr x = Cast(call.builder().Iota(count), type);
  if (call.has("step")) x = x * call.operand("step", type);
  return call.has("start") ? x + call.operand("start", type) : x;
}

// The second half counts back from the end, so that both ends are exact.
Expr EvenSteps(AtenCall& call, DType type) {
  const SymInt steps = call.size("steps");
  const Expr start = Cast(call.operand("start", call.type()), type);
  const Expr end = Cast(call.operand("end", call.type()), type);
  const Expr index = Cast(call.builder().Iota(steps), type);
  const Expr step = (end - start) / Max(steps - 1, 1);
  return Where(index < Max(steps / 2, 1), start + step * index, end - step * ((steps - 1) - index));
}

Results LowerLinspace(AtenCall& call) {
  return EvenSteps(call, IsFloat(call.type()) ? ComputeType(call.type()) : DType::kFloat64);
}

Results LowerLogspace(AtenCall& call) {
  const Expr exponents = EvenSteps(call, DType::kFloat64);
  return Apply(ops::kPower, Like(exponents, call.real("base", 10)), exponents);
}

Results LowerWindow(AtenCall& call) {
  constexpr double kTurn = 6.283185307179586476925;
  const SymInt length = call.size("window_length");
  const SymInt period = length - (call.flag("periodic", true) ? 0 : 1);
  const bool is_hann = call.name() == "hann_window";
  const double alpha = call.real("alpha", is_hann ? 0.5 : 0.54);
  const double beta = call.real("beta", is_hann ? 0.5 : 0.46);
  if (length == 1) return Full(call.builder(), {1}, 1, call.type());
  const Expr angle = Cast(call.builder().Iota(length), DType::kFloat64) * kTurn / period;
  return alpha - beta * Apply(ops::kCos, angle);
}

}  // namespace

Lowerings CreationLowerings() {
  return {
      {"zero zeros zeros_like new_zeros empty empty_like empty_strided empty_permuted new_empty "
       "new_empty_strided",
       LowerFull, Effect::kMoves},
      {"ones ones_like new_ones full full_like new_full fill scalar_tensor prims.scalar_tensor",
       LowerFull},
      {"arange", LowerArange},
      {"linspace", LowerLinspace},
      {"logspace", LowerLogspace},
      {"eye",
       [](AtenCall& c) -> Results {
         const SymInt rows = c.size("n");
         return Unsqueeze(c.builder().Iota(rows), 1) == c.builder().Iota(c.size("m", rows));
       }},
      {"one_hot",
       [](AtenCall& c) -> Results {
         const Expr x = c.self();
         SymInt classes = c.size("num_classes", -1);
         if (classes == -1)
           classes = c.builder().Bind(Reduce(ops::kMax, Flatten(x), {0}) + 1, {0, kUnbounded});
         // Through an index, so that a class out of range is an error as in PyTorch.
         const Expr range = c.builder().Iota(classes);
         return Unsqueeze(Index(range, {x}, 0), x.rank()) == range;
       }},
      {"hann_window hamming_window", LowerWindow},
  };
}

}  // namespace tallow::compiler
