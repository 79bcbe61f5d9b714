// Fourier transforms. They work on pairs, as builders/complex.h has them.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr PairsOfReal(Expr x) {
  Dims padding((x.shape().size() + 1) * 2, 0);
  padding.back() = 1;
  return Pad(Unsqueeze(x, x.rank()), padding, Like(x, 0));
}

Expr PairsOf(AtenCall& call, const std::string& name) {
  if (call.is_complex(call.get(name))) return ComplexToPairs(call.tensor(name));
  return PairsOfReal(call.operand(name, DType::kFloat32));
}

Expr Self(AtenCall& call) { return PairsOf(call, call.argument_name(0)); }

Expr Real(Expr pairs) { return Complex::OfPairs(pairs).real; }

Expr Conjugate(Expr pairs) { return Complex::OfPairs(pairs).Conjugate().Pairs(); }

Expr Transform(Expr pairs, int axis, bool inverse) {
  return Apply(ops::kFft, pairs, ops::FftAttrs{axis, inverse});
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
  const bool gives_real = !call.is_complex(*call.results().at(0));
  const int last = spectrum.axes.at(spectrum.axes.size() - 1);
  // PyTorch takes this as the conjugate of the forward transform, so its real bins have -0.
  const bool conjugates = spectrum.inverse && !gives_real && spectrum.axes.size() == 1 &&
                          !call.is_complex(call.get(call.argument_name(0)));
  Expr x = Self(call);
  for (size_t i = 0; i < spectrum.axes.size(); ++i) {
    const int axis = spectrum.axes[i];
    const SymInt& length = spectrum.lengths.at(i);
    x = Transform(
        gives_real && axis == last ? WholeSpectrum(x, axis, length) : WithLength(x, axis, length),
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
  if (x.type() == DType::kFloat64 && !call.is_complex(call.get("self")))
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
  if (!call.is_complex(*call.results().at(0)))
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

bool HasComplexWindow(AtenCall& call) {
  return call.has("window") && call.is_complex(call.get("window"));
}

// The window, centred in a frame.
Expr FrameWindow(AtenCall& call, const SymInt& frame) {
  const SymInt length = call.size("win_length", frame);
  const Expr window = call.has("window")
                          ? (HasComplexWindow(call) ? call.tensor("window")
                                                    : call.operand("window", DType::kFloat32))
                          : Full(call.builder(), {length}, 1, DType::kFloat32);
  const SymInt left = (frame - length) / 2;
  return Pad(window, {left, frame - length - left}, Like(window, 0));
}

Results LowerStft(AtenCall& call) {
  call.ignore({"return_complex", "pad_mode"});
  const bool is_complex = call.is_complex(call.get("self"));
  if (!is_complex && call.self().type() != DType::kFloat32)
    Unsupported("its signal is neither float32 nor complex64");
  if (call.flag("align_to_window")) Unsupported("align_to_window is not supported");
  const SymInt frame = call.size("n_fft");
  Expr x = call.self();
  if (call.flag("center", call.overload() == "center")) {
    x = PadLastAxes(x, {frame / 2, frame / 2}, PadModeOf(call.text("pad_mode", "reflect")),
                    Like(x, 0));
  }
  const int time = x.rank() - 1;
  const Expr frames = Unfold(x, time, frame, call.size("hop_length", frame / 4));
  const Expr window = FrameWindow(call, frame);
  const bool is_real = !is_complex && !HasComplexWindow(call);
  const auto parts = [](Expr y) {
    return y.type() == DType::kFloat64 ? Complex::Unpacked(y) : Complex::OfReal(y);
  };
  Expr pairs =
      Transform(is_real ? PairsOfReal(frames * window) : (parts(frames) * parts(window)).Pairs(),
                time + 1, false);
  if (call.flag("onesided", is_real)) pairs = Slice(pairs, time + 1, 0, frame / 2 + 1);
  if (call.flag("normalized")) pairs = pairs / Apply(ops::kSqrt, Like(pairs, frame));
  pairs = Transpose(pairs, time, time + 1);
  return call.is_complex(*call.results().at(0)) ? PairsToComplex(pairs) : pairs;
}

Results LowerInverseStft(AtenCall& call) {
  call.ignore({"length"});
  if (call.flag("return_complex") || HasComplexWindow(call)) Unsupported("its result is complex");
  Builder& builder = call.builder();
  const SymInt frame = call.size("n_fft");
  const SymInt hop = call.size("hop_length", frame / 4);
  Expr pairs = Transpose(WithRank(Self(call), 4), 1, 2);
  if (call.flag("onesided", pairs.size(2) != frame)) pairs = WholeSpectrum(pairs, 2, frame);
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
  return call.Shaped(WithLength(Slice(signal, 1, start, total - start), 1, call.shape().back()));
}

}  // namespace

Lowerings SpectralLowerings() {
  return {
      {"complex: fft_fft fft_ifft fft_rfft fft_irfft fft_hfft fft_ihfft fft_fft2 fft_ifft2 "
       "fft_rfft2 fft_irfft2 fft_hfft2 fft_ihfft2 fft_fftn fft_ifftn fft_rfftn fft_irfftn "
       "fft_hfftn fft_ihfftn",
       LowerFft},
      {"fft_irfft fft_hfft fft_irfft2 fft_hfft2 fft_irfftn fft_hfftn", LowerFft},
      {"complex: _fft_r2c _fft_c2r _fft_c2c", LowerCoreFft},
      {"stft complex: stft", LowerStft},
      {"complex: istft", LowerInverseStft},
  };
}

}  // namespace tallow::compiler
