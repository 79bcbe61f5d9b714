// A mixed-radix transform in double precision. A length costs in proportion to the sum of its prime
// factors, so a large prime is slow.
#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

struct Complex {
  double real;
  double imaginary;
};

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
const Complex* Transform(const KernelContext& call, Complex* data, Complex* spare,
                         const Complex* roots, int64_t length) {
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
  call.ReserveScratch(3 * input.shape[AxisOf(call)] * sizeof(Complex));
  return {};
}

// Whole quarter turns are exact. So the bins of a real signal that must be real are, and terms that
// must cancel do.
Complex RootOfUnity(int64_t k, int64_t length) {
  constexpr double kQuarterTurn = 1.570796326794896619231;
  const double angle =
      kQuarterTurn * static_cast<double>(4 * k % length) / static_cast<double>(length);
  Complex root = {std::cos(angle), std::sin(angle)};
  for (int64_t turns = 4 * k / length; turns > 0; --turns) root = {-root.imaginary, root.real};
  return root;
}

Status RunFft(const KernelContext& call) {
  const auto attrs = Decode<FftAttrs>(call);
  const Lanes lanes(call.input(0).shape, attrs.axis);
  Complex* roots = call.scratch<Complex>();
  Complex* data = roots + lanes.length;
  for (int64_t k = 0; k < lanes.length; ++k) {
    roots[k] = RootOfUnity(k, lanes.length);
    if (!attrs.inverse) roots[k].imaginary = -roots[k].imaginary;
  }
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t lane = 0; lane < lanes.count(); lane += 2) {
      const T* input = call.input(0).as<T>() + lanes.Start(lane);
      T* output = call.output().as<T>() + lanes.Start(lane);
      for (int64_t k = 0; k < lanes.length; ++k) {
        data[k] = {input[k * lanes.inner], input[k * lanes.inner + 1]};
      }
      const Complex* result = Transform(call, data, data + lanes.length, roots, lanes.length);
      for (int64_t k = 0; k < lanes.length; ++k) {
        output[k * lanes.inner] = static_cast<T>(result[k].real);
        output[k * lanes.inner + 1] = static_cast<T>(result[k].imaginary);
      }
    }
  });
}

}  // namespace

// Not normalised. The last dimension holds real and imaginary parts.
const Operator kFft = Define<FftAttrs>("fft", kFloats, {1}, CheckFft, RunFft, kIsSmooth);

}  // namespace tallow::ops
