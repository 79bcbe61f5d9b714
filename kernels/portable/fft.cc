// A mixed-radix transform.
#include "kernels/portable/fft.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

// One pass of Stockham's scheme: joins `radix` transforms of length `done` into longer ones.
void Pass(const KernelContext& call, const Complex* from, Complex* to, const Complex* roots,
          int64_t length, int64_t done, int64_t radix) {
  const int64_t groups = length / (done * radix);
  for (int64_t frequency = 0; frequency < done * radix && !call.IsCancelled(); ++frequency) {
    const Complex* sources = from + frequency % done * radix * groups;
    for (int64_t group = 0; group < groups; ++group) {
      Complex sum = sources[group];
      for (int64_t part = 1, root = 0; part < radix; ++part) {
        root += frequency * groups;
        if (root >= length) root -= length;
        const Complex x = sources[part * groups + group];
        sum.real += x.real * roots[root].real - x.imaginary * roots[root].imaginary;
        sum.imaginary += x.real * roots[root].imaginary + x.imaginary * roots[root].real;
      }
      to[frequency * groups + group] = sum;
    }
  }
}

// Returns whichever of the two buffers holds the result.
Complex* Transform(const KernelContext& call, Complex* data, Complex* spare, const Complex* roots,
                   int64_t length) {
  for (int64_t done = 1, radix = 2; done < length;) {
    if (length / done % radix != 0) {
      ++radix;
      continue;
    }
    Pass(call, data, spare, roots, length, done, radix);
    std::swap(data, spare);
    done *= radix;
  }
  return data;
}

Status CheckFft(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_TRY(CheckAlongAxis(call));
  TALLOW_REQUIRE(call, AxisOf(call) < input.rank() - 1 && input.shape.back() == 2);
  const int64_t length = input.shape[AxisOf(call)];
  const int64_t full = TransformedLength(length);
  call.ReserveScratch(uint64_t{sizeof(Complex)} * (full == length ? 3 * full : 4 * full + length));
  return {};
}

Status RunFft(const KernelContext& call) {
  const auto attrs = Decode<FftAttrs>(call);
  const Lanes lanes(call.input(0).shape, attrs.axis);
  const int64_t length = lanes.length;
  const int64_t full = TransformedLength(length);
  const bool convolves = full != length;
  Complex* roots = call.scratch<Complex>();
  Complex* data = roots + full;
  Complex* filter = data + 2 * full;
  Complex* chirp = filter + (convolves ? full : 0);
  const auto transform = [&] { return Transform(call, data, data + full, roots, full); };
  for (int64_t k = 0; k < full; ++k) roots[k] = RootOfUnity(k, full, attrs.inverse);
  if (convolves) {
    std::fill_n(data, full, Complex{});
    ForEachOfChirp(length, attrs.inverse, [&](int64_t k, Complex root) {
      chirp[k] = root;
      data[k] = data[(full - k) % full] =
          root.Conjugate() * Complex{1 / static_cast<FftReal>(full), 0};
    });
    std::copy_n(transform(), full, filter);
  }
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t lane = 0; lane < lanes.count() && !call.IsCancelled(); lane += 2) {
      const T* input = call.input(0).as<T>() + lanes.Start(lane);
      T* output = call.output().as<T>() + lanes.Start(lane);
      std::fill_n(data + length, full - length, Complex{});
      for (int64_t k = 0; k < length; ++k) {
        data[k] = {input[k * lanes.inner], input[k * lanes.inner + 1]};
        if (convolves) data[k] = data[k] * chirp[k];
      }
      const Complex* result = transform();
      if (convolves) {
        // Between two conjugates, the transform is its own inverse.
        for (int64_t k = 0; k < full; ++k) data[k] = (result[k] * filter[k]).Conjugate();
        result = transform();
      }
      for (int64_t k = 0; k < length; ++k) {
        const Complex bin = convolves ? result[k].Conjugate() * chirp[k] : result[k];
        output[k * lanes.inner] = static_cast<T>(bin.real);
        output[k * lanes.inner + 1] = static_cast<T>(bin.imaginary);
      }
      if (convolves) MendRealBins(input, length, lanes.inner, output);
    }
  });
}

}  // namespace

int64_t TransformedLength(int64_t length) {
  int64_t rest = length;
  for (int64_t radix = 2; radix <= kLargestRadix && rest > 1; ++radix) {
    while (rest % radix == 0) rest /= radix;
  }
  if (rest <= 1) return length;
  int64_t full = 1;
  while (full < 2 * length - 1) full *= 2;
  return full;
}

Complex RootOfUnity(int64_t k, int64_t length, bool inverse) {
  constexpr auto kQuarterTurn = static_cast<FftReal>(1.570796326794896619231);
  const FftReal angle =
      kQuarterTurn * static_cast<FftReal>(4 * k % length) / static_cast<FftReal>(length);
  Complex root = {std::cos(angle), std::sin(angle)};
  for (int64_t turns = 4 * k / length; turns > 0; --turns) root = {-root.imaginary, root.real};
  return inverse ? root : root.Conjugate();
}

// Not normalised. The last dimension holds real and imaginary parts.
const Operator kFft = Define<FftAttrs>("fft", kFloats, {1}, CheckFft, RunFft, kIsSmooth);

}  // namespace tallow::ops
