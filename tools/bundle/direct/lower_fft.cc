// Plans the passes of a Fourier transform, and tabulates their roots of unity.
#include "compiler/ir/failure.h"
#include "kernels/bare/fft.h"
#include "kernels/portable/fft.h"
#include "tools/bundle/direct/loops.h"

namespace tallow::bundle {
namespace {

using compiler::Text;
using tallow_bare::Complex;

// Empty if the length has another factor.
std::vector<int> Radices(int64_t length) {
  std::vector<int> radices;
  for (const int radix : {8, 4, 2, 5, 3}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<int>();
}

// 0 unless it is a transform of floats that lie side by side.
int64_t LengthOf(const Call& call) {
  if (call.op != &ops::kFft || call.output().type != DType::kFloat32) return 0;
  const Shape& shape = call.output().shape;
  const int axis = ops::Decode<ops::FftAttrs>(call).axis;
  return shape.Count(axis + 1, shape.rank) == 2 ? shape[axis] : 0;
}

bool AddsImaginaryZeros(const Call& call) {
  return call.op == &ops::kPad && call.input(0).type == DType::kFloat32 &&
         call.input(0).rank() > 0 && call.input(1).is_constant() &&
         *call.input(1).as<float>() == 0 && call.input(0).shape.back() == 1 &&
         call.output().shape.back() == 2 && call.output().count() == 2 * call.input(0).count() &&
         call.ints.back() == 1;
}

Complex Narrowed(ops::Complex x) {
  return {static_cast<float>(x.real), static_cast<float>(x.imaginary)};
}

// From `signal` to `bins`, by way of `spare`.
std::string Passes(Lowering& lowering, int64_t length, bool inverse) {
  const std::vector<int> radices = Radices(length);
  std::string text;
  const char* from = "signal";
  for (size_t pass = 0, stride = 1; pass < radices.size(); stride *= radices[pass++]) {
    const int radix = radices[pass];
    std::vector<Complex> roots;
    for (int64_t i = 0; i < length / radix; ++i) {
      for (int power = 1; power < radix; ++power)
        roots.push_back(Narrowed(ops::RootOfUnity(i * power, length, inverse)));
    }
    const char* to = (radices.size() - pass) % 2 == 1 ? "bins" : "spare";
    const std::string kernel =
        Text("FftPass<", radix, ", ", length, ", ", stride, ", ", inverse, ">");
    text += Text(lowering.Use("fft", kernel, 150 * radix), "(", from, ", ", to, ", ",
                 lowering.Constant("Complex", roots), ");\n");
    from = to;
    length /= radix;
  }
  return text;
}

std::string Unfolding(Lowering& lowering, int64_t half) {
  std::vector<Complex> roots;
  for (int64_t k = 0; 2 * k <= half; ++k)
    roots.push_back(Narrowed(ops::RootOfUnity(k, 2 * half, false) * ops::Complex{0, -0.5}));
  return Text(lowering.Use("fft", "UnfoldRealFft", 300), "(bins, ",
              lowering.Constant("Complex", roots), ", ", half, ");");
}

}  // namespace

void FindRealFfts(CallList& list) {
  std::map<int, int> readers;
  for (const Call& call : list.calls) {
    for (const Operand& input : call.inputs) ++readers[input.storage];
  }
  for (size_t i = 1; i < list.calls.size(); ++i) {
    const Call& pad = list.calls[i - 1];
    Call& fft = list.calls[i];
    const int64_t length = LengthOf(fft);
    if (length == 0 || length % 2 != 0 || Radices(length / 2).empty() || !AddsImaginaryZeros(pad) ||
        ops::Decode<ops::FftAttrs>(fft).inverse)
      continue;
    const int padded = pad.output().storage;
    if (fft.input(0).storage != padded || !list.Covers(fft.input(0)) || readers[padded] > 1 ||
        list.storages[padded].is_result || list.storages[padded].home != Home::kArena)
      continue;
    fft.inputs[0] = pad.input(0);
    list.calls.erase(list.calls.begin() + static_cast<ptrdiff_t>(--i));
  }
}

bool LowerFft(Lowering& lowering, const Call& call) {
  const int64_t length = LengthOf(call);
  if (length == 0 || Radices(length).empty()) return false;
  const bool is_real = call.input(0).count() < call.output().count();
  const int64_t points = is_real ? length / 2 : length;
  const bool has_scratch = !is_real && Radices(length).size() > 1;
  const auto body = [&](const Run& run) {
    std::string text = Text("const Complex* signal = reinterpret_cast<const Complex*>(&", run.At(1),
                            ");\nComplex* bins = reinterpret_cast<Complex*>(&", run.At(0), ");\n");
    if (is_real) text += Text("Complex* spare = bins + ", points, ";\n");
    if (has_scratch) text += "Complex* spare = reinterpret_cast<Complex*>(scratch);\n";
    text += Passes(lowering, points, ops::Decode<ops::FftAttrs>(call).inverse);
    return run.Each(is_real ? text + Unfolding(lowering, points) : text);
  };
  const Nest nest = {
      {call.output().count() / length / 2},
      {{call.output(), {8 * length}, 0, 2 * length}, {call.input(0), {8 * points}, 0, 2 * points}},
      body};
  AddLoops(lowering, call, {nest}).scratch_bytes = has_scratch ? 8 * length : 0;
  lowering.list.storages[call.output().storage].is_inexact = true;
  return true;
}

}  // namespace tallow::bundle
