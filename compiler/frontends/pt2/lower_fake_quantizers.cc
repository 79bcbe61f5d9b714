// The operators of quantization-aware training, which round to levels and stay in float.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// NaN becomes the first level.
Results Rounded(AtenCall& call, Expr x, Expr scale, Expr zero_point, bool rounds_after_adding) {
  const double first = call.real("quant_min");
  const double last = call.real("quant_max");
  const Expr steps = x * (1 / scale);
  const Expr level = rounds_after_adding ? Apply(ops::kRound, steps + zero_point)
                                         : Apply(ops::kRound, steps) + zero_point;
  const Expr kept = Where(level >= first, Clamp(level, first, last), Like(x, first));
  return {(kept - zero_point) * scale, (level >= first) & (level <= last)};
}

Expr Spread(Expr parameter, Expr x, std::optional<int> axis) {
  return axis ? AlongAxis(parameter, *axis, x.rank()) : Reshape(parameter, {});
}

Results Unless(Expr is_on, Expr x, const Results& rounded) {
  is_on = Reshape(is_on, {}) >= 1;
  return {Where(is_on, rounded[0], x), rounded[1] | Not(is_on)};
}

Results LowerFakeQuantize(AtenCall& call) {
  call.ignore({"grad_factor"});
  const Expr x = call.wide("self");
  const std::optional<int> axis =
      call.has("axis") ? std::optional(call.axis("axis", x.rank())) : std::nullopt;
  const Expr scale = Spread(Cast(call.operand("scale", DType::kFloat32), x.type()), x, axis);
  Expr zero_point = Spread(call.wide("zero_point"), x, axis);
  const bool is_learnt = call.name_has("learnable");
  if (is_learnt)
    zero_point =
        Clamp(Apply(ops::kRound, zero_point), call.real("quant_min"), call.real("quant_max"));
  const Results results = Rounded(call, x, scale, zero_point,
                                  axis && !is_learnt && IsFloat(call.tensor("zero_point").type()));
  return call.has("fake_quant_enabled") ? Unless(call.tensor("fake_quant_enabled"), x, results)
                                        : results;
}

// The scale and the zero point that PyTorch's fused observer takes for a range.
std::pair<Expr, Expr> ParametersFor(AtenCall& call, Expr least, Expr most) {
  constexpr double kLeastScale = 6.1e-5F;
  const double first = call.real("quant_min");
  const double span = call.real("quant_max") - first;
  least = Clamp(Cast(least, DType::kFloat64), -HUGE_VAL, 0);
  most = Clamp(Cast(most, DType::kFloat64), 0, HUGE_VAL);
  const Expr straddles = (least < 0) & (most > 0);
  const Expr is_centred = straddles & (call.flag("symmetric_quant") ? 1 : 0);
  const double half = std::floor(span / 2);
  const Expr centred =
      Apply(ops::kMaximum, least / -(half + 1), most / half) * ((2 * half + 1) / span);
  const Expr exact = Where(is_centred, centred, (most - least) / span);
  const Expr is_flat = exact < 0x1p-128;
  const Expr scale = Where(is_flat, Like(exact, 0.1), Clamp(exact, kLeastScale, HUGE_VAL));
  const Expr steps =
      Where(is_centred, Like(exact, span / 2), Where(is_flat, Like(exact, 0), -least / exact));
  return {Cast(scale, DType::kFloat32), Cast(Apply(ops::kRound, steps + first), DType::kFloat32)};
}

// An observer that is on goes on learning after model.eval(), so its range is state.
Results LowerObservingQuantizer(AtenCall& call) {
  const Expr x = call.wide("self");
  call.ignore({"ch_axis", "averaging_const", "scale", "zero_point"});
  const std::optional<int> axis = call.flag("per_row_fake_quant")
                                      ? std::optional(call.axis("ch_axis", x.rank()))
                                      : std::nullopt;
  const Expr observes = Reshape(call.tensor("observer_on"), {});
  const bool is_frozen = IsConstantZero(call.tensor("observer_on"));
  if (is_frozen) AssertAll(observes == 0);
  const auto write = [&](const char* name, Expr value) {
    const Expr old = call.tensor(name);
    if (!is_frozen)
      call.scope().Ref(call.get(name))->Write(Cast(Reshape(value, old.shape()), old.type()));
  };
  const auto bound = [&](const char* name, const Operator& extreme) {
    const Expr rows = axis ? MoveAxis(x, *axis, 0) : Unsqueeze(Flatten(x), 0);
    const Expr old = Flatten(call.tensor(name));
    if (old.size(0).hint() != rows.size(0).hint()) Unsupported("its observer has seen no data yet");
    if (is_frozen) return old;
    const Expr seen =
        Cast(Flatten(Reduce(extreme, Reshape(rows, {rows.size(0), Count(rows.shape(), 1)}), {1})),
             old.type());
    const Expr start = Where(Apply(ops::kAbs, old) == HUGE_VAL, seen, old);
    const Expr next =
        Where(observes != 0, start + (seen - start) * call.real("averaging_const"), old);
    write(name, next);
    return next;
  };
  const Expr least = bound("running_min", ops::kMin);
  const auto [scale, zero_point] = ParametersFor(call, least, bound("running_max", ops::kMax));
  const Expr rounds = Reshape(call.tensor("fake_quant_on"), {}) != 0;
  write("scale", Where(rounds, scale, Flatten(call.tensor("scale"))));
  write("zero_point",
        Where(rounds, zero_point, Flatten(call.operand("zero_point", DType::kFloat32))));
  const auto spread = [&](Expr parameter) { return Spread(Cast(parameter, x.type()), x, axis); };
  const Expr step = spread(scale);
  return Unless(call.tensor("fake_quant_on"), x, Rounded(call, x, step, spread(zero_point), false));
}

}  // namespace

Lowerings FakeQuantizerLowerings() {
  return {
      {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
       "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams fake_quantize_per_channel_affine "
       "fake_quantize_per_channel_affine_cachemask _fake_quantize_learnable_per_tensor_affine "
       "_fake_quantize_learnable_per_channel_affine",
       LowerFakeQuantize},
      {"fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper", LowerObservingQuantizer},
  };
}

}  // namespace tallow::compiler
