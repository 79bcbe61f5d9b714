// Fourier transforms, and the arithmetic that models do on their results. Here a complex tensor is
// "pairs": float32 with a last dimension for the real and the imaginary part.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr Real(Expr pairs) { return Select(pairs, pairs.rank() - 1, 0); }
Expr Imaginary(Expr pairs) { return Select(pairs, pairs.rank() - 1, 1); }

Expr Pairs(Expr real, Expr imaginary) {
  const Dims shape = BroadcastShape(real.shape(), imaginary.shape());
  const int last = static_cast<int>(shape.size());
  return Concat({Unsqueeze(Expand(real, shape), last), Unsqueeze(Expand(imaginary, shape), last)},
                last);
}

Expr PairsOfReal(Expr x) {
  Dims padding((x.shape().size() + 1) * 2, 0);
  padding.back() = 1;
  return Pad(Unsqueeze(x, x.rank()), padding, Like(x, 0));
}

Expr PairsToComplex(Expr pairs) {
  return pairs.builder().Emit(ops::kBitcast, {Cast(pairs, DType::kFloat32)}, DType::kFloat64,
                              {pairs.shape().begin(), pairs.shape().position(pairs.rank() - 1)});
}

bool IsComplex(AtenCall& call, const Argument& argument) {
  return argument.kind == Argument::kTensor && call.scope().Meta(argument).is_complex();
}

// Any tensor or real number, as pairs.
Expr PairsOf(AtenCall& call, const std::string& name) {
  if (IsComplex(call, call.get(name))) return ComplexToPairs(call.tensor(name));
  return PairsOfReal(call.operand(name, DType::kFloat32));
}

Expr Self(AtenCall& call) { return PairsOf(call, call.argument_name(0)); }

Expr Conjugate(Expr pairs) { return Pairs(Real(pairs), -Imaginary(pairs)); }

Expr Product(Expr a, Expr b) {
  const Expr real = Real(a) * Real(b) - Imaginary(a) * Imaginary(b);
  return Pairs(real, Real(a) * Imaginary(b) + Imaginary(a) * Real(b));
}

Expr FromPolar(Expr magnitude, Expr angle) {
  const Expr real = magnitude * Apply(ops::kCos, angle);
  return PairsToComplex(Pairs(real, magnitude * Apply(ops::kSin, angle)));
}

Expr Resized(Expr x, int axis, const SymInt& length) {
  const Expr kept = Slice(x, axis, 0, Min(length, x.size(axis)));
  return Pad(kept, WithSize(Dims(x.shape().size() * 2, 0), axis * 2 + 1, length - kept.size(axis)),
             Like(x, 0));
}

Expr Transform(Expr pairs, int axis, bool inverse) {
  return Apply(ops::kFft, pairs, ops::FftAttrs{axis, inverse});
}

// The whole spectrum of a real signal, from its first half.
Expr Mirrored(Expr pairs, int axis, const SymInt& length) {
  const Expr half = Resized(pairs, axis, length / 2 + 1);
  const SymInt rest = length - half.size(axis);
  return Concat({half, Conjugate(Slice(half, axis, rest, rest, -1))}, axis);
}

enum Scaling : uint8_t { kNone, kByRoot, kByLength };

struct Spectrum {
  List<int> axes;
  Dims lengths;
  bool inverse = false;
  int64_t scaling = kNone;
  bool halves = false;  // whether the last axis of the result keeps only its first half
};

Expr Compute(AtenCall& call, const Spectrum& spectrum) {
  const bool gives_real = !IsComplex(call, *call.results().at(0));
  const int last = spectrum.axes.at(spectrum.axes.size() - 1);
  // PyTorch takes this as the conjugate of the forward transform, so its real bins have -0.
  const bool conjugates = spectrum.inverse && !gives_real && spectrum.axes.size() == 1 &&
                          !IsComplex(call, call.get(call.argument_name(0)));
  Expr x = Self(call);
  for (size_t i = 0; i < spectrum.axes.size(); ++i) {
    const int axis = spectrum.axes[i];
    const SymInt& length = spectrum.lengths.at(i);
    x = Transform(gives_real && axis == last ? Mirrored(x, axis, length) : Resized(x, axis, length),
                  axis, spectrum.inverse && !conjugates);
  }
  if (conjugates) x = Conjugate(x);
  if (spectrum.halves) x = Slice(x, last, 0, x.size(last) / 2 + 1);
  const Expr count = Like(x, Count(spectrum.lengths));
  if (spectrum.scaling != kNone)
    x = x / (spectrum.scaling == kByRoot ? Apply(ops::kSqrt, count) : count);
  return gives_real ? Real(x) : PairsToComplex(x);
}

Results LowerFft(AtenCall& call) {
  const Expr x = call.self();
  if (x.type() == DType::kFloat64 && !IsComplex(call, call.get("self")))
    Unsupported("it works in complex128");
  const std::string kind = call.name().substr(call.name().find("fft_") + 4);
  Spectrum spectrum;
  spectrum.lengths = call.sizes(call.has("n") ? "n" : "s");
  spectrum.axes = call.axes("dim", x.rank());
  if (spectrum.axes.empty()) {
    int count = spectrum.lengths.empty() ? x.rank() : static_cast<int>(spectrum.lengths.size());
    if (kind.back() != 'n') count = kind.back() == '2' ? 2 : 1;
    for (int i = -count; i < 0; ++i) spectrum.axes.push_back(WrapAxis(i, x.rank()));
  }
  spectrum.lengths.resize(spectrum.axes.size(), -1);
  for (size_t i = 0; i < spectrum.axes.size(); ++i) {
    if (spectrum.lengths[i] == -1) spectrum.lengths[i] = x.size(spectrum.axes[i]);
  }
  if (!IsComplex(call, *call.results().at(0)))
    spectrum.lengths.back() = call.shape().at(spectrum.axes.back());
  spectrum.inverse = kind[0] == 'i';
  spectrum.halves = kind[0] == 'r' || kind.rfind("ih", 0) == 0;
  const std::string norm = call.text("norm", "backward");
  spectrum.scaling = norm == "ortho"                            ? kByRoot
                     : (norm == "backward") == spectrum.inverse ? kByLength
                                                                : kNone;
  return Compute(call, spectrum);
}

Results LowerCoreFft(AtenCall& call) {
  const Expr x = call.self();
  Spectrum spectrum = {call.axes("dim", x.rank()),
                       {},
                       !call.flag("forward", call.name_has("r2c")),
                       call.integer("normalization"),
                       call.flag("onesided")};
  for (const int axis : spectrum.axes) spectrum.lengths.push_back(x.size(axis));
  if (call.has("last_dim_size"))
    spectrum.lengths.at(spectrum.axes.size() - 1) = call.size("last_dim_size");
  return Compute(call, spectrum);
}

// The window, centred in a frame.
Expr FrameWindow(AtenCall& call, const SymInt& frame) {
  const SymInt length = call.size("win_length", frame);
  if (call.has("window") && IsComplex(call, call.get("window")))
    Unsupported("its window is complex");
  const Expr window = call.has("window") ? call.operand("window", DType::kFloat32)
                                         : Full(call.builder(), {length}, 1, DType::kFloat32);
  const SymInt left = (frame - length) / 2;
  return Pad(window, {left, frame - length - left}, Like(window, 0));
}

Results LowerStft(AtenCall& call) {
  call.ignore({"return_complex", "pad_mode"});
  if (IsComplex(call, call.get("self")) || call.self().type() != DType::kFloat32)
    Unsupported("its signal is not float32");
  if (call.flag("align_to_window")) Unsupported("align_to_window is not supported");
  const SymInt frame = call.size("n_fft");
  Expr x = call.self();
  if (call.flag("center", call.overload() == "center")) {
    x = PadLastAxes(x, {frame / 2, frame / 2}, PadModeOf(call.text("pad_mode", "reflect")),
                    Like(x, 0));
  }
  const int time = x.rank() - 1;
  const Expr frames =
      Unfold(x, time, frame, call.size("hop_length", frame / 4)) * FrameWindow(call, frame);
  Expr pairs = Transform(PairsOfReal(frames), time + 1, false);
  if (call.flag("onesided", true)) pairs = Slice(pairs, time + 1, 0, frame / 2 + 1);
  if (call.flag("normalized")) pairs = pairs / Apply(ops::kSqrt, Like(pairs, frame));
  pairs = Transpose(pairs, time, time + 1);
  return IsComplex(call, *call.results().at(0)) ? PairsToComplex(pairs) : pairs;
}

Results LowerInverseStft(AtenCall& call) {
  call.ignore({"length"});
  if (call.flag("return_complex")) Unsupported("its result is complex");
  Builder& builder = call.builder();
  const SymInt frame = call.size("n_fft");
  const SymInt hop = call.size("hop_length", frame / 4);
  Expr pairs = Transpose(WithRank(Self(call), 4), 1, 2);
  if (call.flag("onesided", pairs.size(2) != frame)) pairs = Mirrored(pairs, 2, frame);
  const Expr window = FrameWindow(call, frame);
  const Expr scale =
      call.flag("normalized") ? Apply(ops::kSqrt, Like(window, frame)) : Like(window, frame);
  const Expr frames = Real(Transform(pairs, 2, true)) * (window / scale);
  const Expr positions = Unsqueeze(builder.Iota(frames.size(1)) * hop, 1) + builder.Iota(frame);
  const SymInt total = (frames.size(1) - 1) * hop + frame;
  const auto overlap = [&](const SymInt& batch, Expr parts) {
    return IndexPut(Full(builder, {batch, total}, 0, DType::kFloat32), {positions}, parts, 1,
                    ops::kCombineAdd);
  };
  const Expr sums = overlap(frames.size(0), frames);
  const Expr signal = sums / overlap(1, window * window);
  const SymInt start = call.flag("center", true) ? frame / 2 : 0;
  return call.Shaped(Resized(Slice(signal, 1, start, total - start), 1, call.shape().back()));
}

Results LowerSum(AtenCall& call) {
  Expr other = PairsOf(call, "other");
  if (call.has("alpha")) other = other * call.real("alpha");
  return PairsToComplex(call.name() == "add" ? Self(call) + other : Self(call) - other);
}

Results LowerQuotient(AtenCall& call) {
  const Expr divisor = PairsOf(call, "other");
  const List<int> parts = {divisor.rank() - 1};
  // Scaled first, as its square may overflow or vanish.
  const Expr size = Reduce(ops::kMax, Apply(ops::kAbs, divisor), parts);
  const Expr unit = divisor / size;
  const Expr turned = Product(Self(call), Conjugate(unit)) / Reduce(ops::kSum, unit * unit, parts);
  return PairsToComplex(Where(size == 0, Self(call), turned) / size);
}

}  // namespace

Expr ComplexToPairs(Expr x) {
  Dims shape = x.shape();
  shape.emplace_back(2);
  return x.builder().Emit(ops::kBitcast, {x}, DType::kFloat32, shape);
}

Lowerings SpectralLowerings() {
  using C = AtenCall&;
  constexpr Effect kViews = Effect::kViews;
  return {
      {"complex:fft_fft complex:fft_ifft complex:fft_rfft complex:fft_irfft complex:fft_hfft "
       "complex:fft_ihfft "
       "complex:fft_fft2 complex:fft_ifft2 complex:fft_rfft2 complex:fft_irfft2 complex:fft_hfft2 "
       "complex:fft_ihfft2 "
       "complex:fft_fftn complex:fft_ifftn complex:fft_rfftn complex:fft_irfftn complex:fft_hfftn "
       "complex:fft_ihfftn "
       "fft_irfft fft_hfft fft_irfft2 fft_hfft2 fft_irfftn fft_hfftn",
       LowerFft},
      {"complex:_fft_r2c complex:_fft_c2r complex:_fft_c2c", LowerCoreFft},
      {"complex:stft stft", LowerStft},
      {"complex:istft", LowerInverseStft},
      {"complex:view_as_real", [](C c) -> Results { return Self(c); }, kViews},
      {"complex:view_as_complex", [](C c) -> Results { return PairsToComplex(c.self()); }, kViews},
      {"complex:real", [](C c) -> Results { return Real(Self(c)); }, kViews},
      {"complex:imag", [](C c) -> Results { return Imaginary(Self(c)); }, kViews},
      {"complex:conj complex:_conj complex:conj_physical",
       [](C c) -> Results { return PairsToComplex(Conjugate(Self(c))); }},
      {"complex:to complex:_to_copy complex:type_as",
       [](C c) -> Results {
         c.ignore({"copy", "other"});
         const Expr pairs = Self(c);
         if (c.type() == DType::kBool) return (Real(pairs) != 0) | (Imaginary(pairs) != 0);
         return IsComplex(c, *c.results().at(0)) ? PairsToComplex(pairs) : Real(pairs);
       }},
      {"complex:complex",
       [](C c) -> Results {
         const Expr real = c.tensor("real");
         return PairsToComplex(Pairs(real, c.tensor("imag")));
       }},
      {"complex:polar",
       [](C c) -> Results { return FromPolar(c.tensor("abs"), c.tensor("angle")); }},
      {"complex:exp",
       [](C c) -> Results {
         return FromPolar(Apply(ops::kExp, Real(Self(c))), Imaginary(Self(c)));
       }},
      {"complex:abs",
       [](C c) -> Results { return Apply(ops::kHypot, Real(Self(c)), Imaginary(Self(c))); }},
      {"complex:angle",
       [](C c) -> Results { return Apply(ops::kAtan2, Imaginary(Self(c)), Real(Self(c))); }},
      {"complex:neg", [](C c) -> Results { return PairsToComplex(-Self(c)); }},
      {"complex:add complex:sub", LowerSum},
      {"complex:mul",
       [](C c) -> Results { return PairsToComplex(Product(Self(c), PairsOf(c, "other"))); }},
      {"complex:div", LowerQuotient},
  };
}

}  // namespace tallow::compiler
