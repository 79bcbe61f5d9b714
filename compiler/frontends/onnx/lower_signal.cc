// Windows and Fourier transforms. A last dimension of 2 holds complex numbers, and one of 1 real
// ones.
#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/builders/complex.h"

namespace tallow::compiler::onnx {
namespace {

DType OutputType(Call& call) { return TypeOf(call.integer("output_datatype", kFloat)); }

Results LowerWindow(Call& call) {
  const SymInt size = call.size(0, {0, kUnbounded});
  const Expr index = Cast(call.builder().Iota(size), DType::kFloat64);
  const Expr angle = index * (2 * M_PI) / (call.flag("periodic", true) ? size : size - 1);
  const Expr cosine = Apply(ops::kCos, angle);
  if (call.name_has("Blackman"))
    return Cast(0.42 - cosine * 0.5 + Apply(ops::kCos, angle * 2) * 0.08, OutputType(call));
  const double alpha = call.name_has("Hann") ? 0.5
                       : call.version() < 29 ? 25.0 / 46
                                             : call.real("alpha", 0.54);
  const double beta =
      call.name_has("Hann") || call.version() < 29 ? 1 - alpha : call.real("beta", 0.46);
  return Cast(alpha - cosine * beta, OutputType(call));
}

Expr Pairs(Expr x) { return WithLength(x, x.rank() - 1, 2); }

Results LowerDft(Call& call) {
  const Expr x = Pairs(call.input());
  const int axis = WrapAxis(
      call.has(2) ? FixedValue(call.size(2)) : call.integer("axis", call.version() < 20 ? 1 : -2),
      x.rank());
  const bool inverse = call.flag("inverse");
  const bool is_half = call.flag("onesided");
  const SymInt length = call.has(1)          ? call.size(1, {1, kUnbounded})
                        : is_half && inverse ? (x.size(axis) - 1) * 2
                                             : x.size(axis);
  const Expr whole =
      is_half && inverse ? WholeSpectrum(x, axis, length) : WithLength(x, axis, length);
  const Expr result = Apply(ops::kFft, whole, ops::FftAttrs{axis, inverse});
  if (!inverse) return is_half ? Slice(result, axis, 0, length / 2 + 1) : result;
  return (is_half ? Slice(result, x.rank() - 1, 0, 1) : result) / length;
}

Results LowerStft(Call& call) {
  const Expr signal = call.input().rank() == 2 ? Unsqueeze(call.input(), 2) : call.input();
  const SymInt length = call.has(3)   ? call.size(3, {1, kUnbounded})
                        : call.has(2) ? call.input(2).size(0)
                                      : signal.size(1);
  Expr frames = Transpose(Unfold(signal, 1, length, call.size(1, {1, kUnbounded})), 2, 3);
  if (call.has(2)) frames = frames * Unsqueeze(call.input(2), 1);
  const Expr result = Apply(ops::kFft, Pairs(frames), ops::FftAttrs{2, false});
  return call.flag("onesided", true) ? Slice(result, 2, 0, length / 2 + 1) : result;
}

// Triangles between bins that are evenly spaced in mels.
Results LowerMelMatrix(Call& call) {
  const SymInt bands = call.size(0, {0, kUnbounded});
  const SymInt length = call.size(1, {1, kUnbounded});
  const auto real = [&](size_t index) { return Reshape(call.input(index, DType::kFloat64), {}); };
  const auto counting = [&](const SymInt& count) {
    return Cast(call.builder().Iota(count), DType::kFloat64);
  };
  const Expr low = Apply(ops::kLog1p, real(3) / 700);
  const Expr step = (Apply(ops::kLog1p, real(4) / 700) - low) / (bands + 2);
  const Expr hertz = Apply(ops::kExpm1, counting(bands + 2) * step + low) * 700;
  const Expr edges = Apply(ops::kFloor, hertz * (length + 1) / real(2));
  const Expr bin = Unsqueeze(counting(length / 2 + 1), 1);
  const Expr first = Slice(edges, 0, 0, bands);
  const Expr peak = Slice(edges, 0, 1, bands);
  const Expr last = Slice(edges, 0, 2, bands);
  const Expr slopes =
      Where(bin < peak, (bin - first) / (peak - first), (last - bin) / (last - peak));
  return Cast(
      Where(bin == peak, Like(bin, 1), Where((bin > first) & (bin < last), slopes, Like(bin, 0))),
      OutputType(call));
}

}  // namespace

Lowerings SignalLowerings() {
  return {
      {"BlackmanWindow HammingWindow HannWindow", LowerWindow},
      {"DFT", LowerDft},
      {"STFT", LowerStft},
      {"MelWeightMatrix", LowerMelMatrix},
  };
}

}  // namespace tallow::compiler::onnx
