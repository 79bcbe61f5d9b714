// Random numbers, as a hash of a counter that is part of the model's state. They have PyTorch's
// distributions, but not its values.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// ShiftRight keeps the sign.
Expr HighBits(Expr x, int count) {
  return Apply(ops::kShiftRight, x, Like(x, 64 - count)) & SymInt((int64_t{1} << count) - 1);
}

// The next 64-bit words of the SplitMix64 sequence.
Expr DrawWords(AtenCall& call, const Dims& shape) {
  const std::shared_ptr<TensorRef>& counter = call.scope().random_counter;
  if (counter == nullptr) Unsupported("it draws random numbers inside cond or while_loop");
  const Expr drawn = counter->Read(call.builder());
  counter->Write(drawn + Count(shape));
  const auto word = [](uint64_t bits) { return SymInt(static_cast<int64_t>(bits)); };
  const auto stir = [](Expr x, int shift) {
    return Apply(ops::kBitwiseXor, x, HighBits(x, 64 - shift));
  };
  Expr x = (call.builder().Iota(Count(shape)) + drawn + 1) * word(0x9E3779B97F4A7C15);
  x = stir(x, 30) * word(0xBF58476D1CE4E5B9);
  x = stir(x, 27) * word(0x94D049BB133111EB);
  return Reshape(stir(x, 31), shape);
}

// In [0, 1), with no more digits than the type holds, so that none rounds up to 1.
Expr DrawUniform(AtenCall& call, DType type) {
  constexpr int kDigits[] = {24, 53, 11, 8};
  if (!IsFloat(type)) Unsupported("it draws real numbers into an integer type");
  const int digits = kDigits[static_cast<int>(type)];
  return Cast(HighBits(DrawWords(call, call.shape()), digits), ComputeType(type)) *
         std::ldexp(1.0, -digits);
}

Results LowerUniform(AtenCall& call) {
  call.ignore({"self", "size"});
  return DrawUniform(call, call.type());
}

// By the Box-Muller transform.
Results LowerNormal(AtenCall& call) {
  constexpr double kTurn = 6.283185307179586476925;
  call.ignore({"self", "size"});
  const DType type = ComputeType(call.type());
  const Expr radius = Apply(ops::kSqrt, Apply(ops::kLog1p, -DrawUniform(call, type)) * -2);
  return radius * Apply(ops::kCos, DrawUniform(call, type) * kTurn);
}

Results LowerPermutation(AtenCall& call) {
  const SymInt count = call.size("n");
  return ArgSort(DrawWords(call, {count}), 0, false, count);
}

}  // namespace

Lowerings RandomLowerings() {
  return {{"rand rand_like", LowerUniform},
          {"randn randn_like", LowerNormal},
          {"randperm", LowerPermutation}};
}

}  // namespace tallow::compiler
