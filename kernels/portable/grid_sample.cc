#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

// The samples that one coordinate takes on one axis. Those outside the input are left out.
template <typename T>
struct Taps {
  Taps() = default;

  Taps(const GridSampleAttrs& attrs, T coordinate, int64_t length)
      : size(length), border(attrs.border), align_corners(attrs.align_corners), count(0) {
    const auto extent = static_cast<T>(size);
    const T x =
        align_corners ? (coordinate + 1) / 2 * (extent - 1) : ((coordinate + 1) * extent - 1) / 2;
    if (attrs.interpolation == kNearest) {
      Add(std::nearbyint(Confine(x)), 1);
    } else if (attrs.interpolation == kBilinear) {
      const T confined = Confine(x);
      const T low = std::floor(confined);
      Add(low, low + 1 - confined);
      Add(low + 1, confined - low);
    } else {
      for (int i = -1; i <= 2; ++i) {
        const T at = std::floor(x) + static_cast<T>(i);
        Add(Confine(at), CubicWeight<T>(x - at, -0.75));
      }
    }
  }

  T Confine(T x) const {
    if (border == kZeros) return x;
    const auto last = static_cast<T>(size - 1);
    if (border == kReflection) {
      const T low = align_corners ? 0 : T(-0.5);
      const T span = align_corners ? last : last + 1;
      const T phase = span > 0 ? std::fmod(std::fabs(x - low), 2 * span) : 0;
      x = low + (phase > span ? 2 * span - phase : phase);
    }
    return x > 0 ? std::min(x, last) : 0;
  }

  void Add(T position, T weight) {
    if (!(position >= 0 && position < static_cast<T>(size))) return;
    positions[count] = std::min(static_cast<int64_t>(position), size - 1);
    weights[count++] = weight;
  }

  int64_t size = 1;
  int64_t border = kZeros;
  bool align_corners = false;
  int count = 1;
  int64_t positions[4] = {};
  T weights[4] = {1};
};

Status CheckGridSample(const KernelContext& call) {
  const Shape& input = call.input(0).shape;
  const Shape& grid = call.input(1).shape;
  TALLOW_REQUIRE(call, HaveOneType(call) && (input.rank == 4 || input.rank == 5));
  TALLOW_REQUIRE(call, grid.rank == input.rank && grid[0] == input[0]);
  TALLOW_REQUIRE(call, grid.back() == input.rank - 2);
  Shape shape = {input[0], input[1]};
  for (int i = 1; i < grid.rank - 1; ++i) shape.Append(grid[i]);
  return call.ExpectOutput(call.input(0).type, shape);
}

template <typename T>
void SamplePoint(const KernelContext& call, const GridSampleAttrs& attrs, int64_t point) {
  const Shape& shape = call.input(0).shape;
  const int64_t points = call.output().shape.Count(2, shape.rank);
  const int64_t pixels = shape.Count(2, shape.rank);
  const int64_t image = point / points;
  Taps<T> axes[3];  // x, y, z, as in the grid
  for (int i = 0; i < shape.rank - 2; ++i) {
    axes[i] = Taps<T>(attrs, call.input(1).as<T>()[point * (shape.rank - 2) + i],
                      shape[shape.rank - 1 - i]);
  }
  const auto& [x, y, z] = axes;
  int64_t offsets[4 * 4 * 4];
  T weights[4 * 4 * 4];
  int count = 0;
  for (int k = 0; k < z.count; ++k) {
    for (int j = 0; j < y.count; ++j) {
      for (int i = 0; i < x.count; ++i, ++count) {
        offsets[count] = (z.positions[k] * y.size + y.positions[j]) * x.size + x.positions[i];
        weights[count] = x.weights[i] * y.weights[j] * z.weights[k];
      }
    }
  }
  const T* input = call.input(0).as<T>() + image * shape[1] * pixels;
  T* output = call.output().as<T>() + image * shape[1] * points + point % points;
  for (int64_t plane = 0, planes = shape[1]; plane < planes; ++plane) {
    T sum = 0;
    for (int i = 0; i < count; ++i) sum += input[plane * pixels + offsets[i]] * weights[i];
    output[plane * points] = sum;
  }
}

Status RunGridSample(const KernelContext& call) {
  const auto attrs = Decode<GridSampleAttrs>(call);
  const Tensor& output = call.output();
  return Dispatch<kFloats>(output.type, [&](auto zero) {
    call.ParallelFor(output.count() / output.shape[1], [&](int /*thread*/, int64_t point) {
      SamplePoint<decltype(zero)>(call, attrs, point);
    });
  });
}

}  // namespace

// Inputs: [batch, channels, spatial...], grid.
const Operator kGridSample =
    Define<GridSampleAttrs>("grid_sample", kFloats, {2}, CheckGridSample, RunGridSample, kIsSmooth);

}  // namespace tallow::ops
