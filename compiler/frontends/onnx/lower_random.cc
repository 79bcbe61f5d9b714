// Random numbers. They have the right distributions, but not ONNX Runtime's values.
#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/builders/random.h"
#include "runtime/executor/program_file.h"

namespace tallow::compiler::onnx {
namespace {

Expr& Counter(Call& call) { return call.region().state().at(kRandomState); }

DType ResultType(Call& call, DType fallback) {
  return call.has("dtype") ? TypeOf(call.integer("dtype")) : fallback;
}

Results LowerRandom(Call& call) {
  const bool is_like = call.name_has("Like");
  const DType type = ResultType(call, is_like ? call.declared_type(0) : DType::kFloat32);
  const Dims shape = is_like ? call.input().shape() : call.integers("shape");
  if (!IsFloat(type)) Unsupported("it draws real numbers into an integer type");
  if (call.name_has("Normal"))
    return Cast(DrawNormal(Counter(call), ComputeType(type), shape) * call.real("scale", 1) +
                    call.real("mean"),
                type);
  const double low = call.real("low");
  return Cast(DrawUniform(Counter(call), type, shape) * (call.real("high", 1) - low) + low, type);
}

Results LowerBernoulli(Call& call) {
  const Expr chance = call.input();
  return Cast(DrawUniform(Counter(call), chance.type(), chance.shape()) < chance,
              ResultType(call, chance.type()));
}

Results LowerMultinomial(Call& call) {
  const Expr weights = Apply(ops::kSoftmax, call.input(0, DType::kFloat64), ops::AxisAttrs{1});
  return Cast(DrawClasses(Counter(call), weights, call.integer("sample_size", 1)),
              ResultType(call, DType::kInt32));
}

}  // namespace

bool DrawsRandomNumbers(Name op_type) {
  return op_type.rfind("Random", 0) == 0 || op_type == "Bernoulli" || op_type == "Multinomial";
}

Lowerings RandomLowerings() {
  return {
      {"RandomNormal RandomNormalLike RandomUniform RandomUniformLike", LowerRandom},
      {"Bernoulli", LowerBernoulli},
      {"Multinomial", LowerMultinomial},
  };
}

}  // namespace tallow::compiler::onnx
