#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckLinear(const KernelContext& call) {
  const Tensor& input = call.input(0);
  const Tensor& weight = call.input(1);
  TALLOW_REQUIRE(call, HaveLayerTypes(call) && input.rank() > 0 && weight.rank() == 2);
  TALLOW_REQUIRE(call, input.shape.back() == weight.shape[1]);
  TALLOW_REQUIRE(call, call.input_count() < 3 || call.input(2).shape == Shape{weight.shape[0]});
  return call.ExpectOutput(input.type, WithSize(input.shape, input.rank() - 1, weight.shape[0]));
}

Status RunLinear(const KernelContext& call) {
  const Bounds bounds = Decode<LayerAttrs>(call).epilogue.bounds;
  const int64_t columns = call.input(1).shape[0];
  const int64_t depth = call.input(1).shape[1];
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    const T* bias = call.input_count() > 2 ? call.input(2).as<T>() : nullptr;
    call.ParallelFor(call.output().count() / columns, [&](int /*thread*/, int64_t row) {
      const T* input = call.input(0).as<T>() + row * depth;
      T* output = call.output().as<T>() + row * columns;
      const T* residual = ResidualOf<T>(call);
      for (int64_t column = 0; column < columns; ++column) {
        T sum = DotWeights(input, call.input(1), column * depth, depth);
        if (residual != nullptr) sum += residual[row * columns + column];
        output[column] =
            Clamped<T>(bias != nullptr ? sum + bias[column] : sum, bounds.min, bounds.max);
      }
    });
  });
}

Shape BatchOf(Shape shape) {
  shape.rank -= 2;
  return shape;
}

Status CheckMatmul(const KernelContext& call) {
  const Shape& a = call.input(0).shape;
  const Shape& b = call.input(1).shape;
  const bool transposed = Decode<MatmulAttrs>(call).b_is_transposed;
  TALLOW_REQUIRE(call, HaveOneType(call) && a.rank >= 2 && a.rank == b.rank);
  TALLOW_REQUIRE(call, a.back() == b[b.rank - (transposed ? 1 : 2)]);
  Shape shape = BatchOf(a);
  TALLOW_REQUIRE(call, BroadcastInto(BatchOf(b), &shape));
  shape.Append(a[a.rank - 2]);
  shape.Append(b[b.rank - (transposed ? 2 : 1)]);
  return call.ExpectOutput(call.input(0).type, shape);
}

// A row times some columns of a matrix whose rows lie `stride` apart.
template <typename T>
void MultiplyRow(const T* a, const T* b, int64_t depth, int64_t columns, int64_t stride,
                 T* output) {
  constexpr int64_t kBlock = 16;
  if (const int64_t half = depth / 2; depth > kMostProductsInARow / 4) {
    for (int64_t first = 0; first < columns; first += kBlock) {
      const int64_t width = std::min(kBlock, columns - first);
      T other[kBlock];
      MultiplyRow(a, b + first, half, width, stride, output + first);
      MultiplyRow(a + half, b + half * stride + first, depth - half, width, stride, other);
      for (int64_t j = 0; j < width; ++j) output[first + j] = Plus(output[first + j], other[j]);
    }
    return;
  }
  std::fill_n(output, columns, T{0});
  for (int64_t k = 0; k < depth; ++k, b += stride) {
    const T factor = a[k];
    for (int64_t j = 0; j < columns; ++j) output[j] = Plus(output[j], Times(factor, b[j]));
  }
}

Status RunMatmul(const KernelContext& call) {
  const bool transposed = Decode<MatmulAttrs>(call).b_is_transposed;
  const Shape& shape = call.output().shape;
  const int64_t rows = shape[shape.rank - 2];
  const int64_t columns = shape.back();
  const int64_t depth = call.input(0).shape.back();
  return Dispatch<kNumbers>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    call.ParallelFor(shape.Count() / columns, [&](int /*thread*/, int64_t row) {
      const T* a = call.input(0).as<T>() + MatrixStart(call.input(0).shape, shape, row / rows) +
                   row % rows * depth;
      const T* b = call.input(1).as<T>() + MatrixStart(call.input(1).shape, shape, row / rows);
      T* output = call.output().as<T>() + row * columns;
      if (transposed) {
        for (int64_t j = 0; j < columns; ++j) output[j] = Dot(a, b + j * depth, depth);
        return;
      }
      MultiplyRow(a, b, depth, columns, columns, output);
    });
  });
}

}  // namespace

// Inputs: [..., in], weight [out, in], optional bias.
const Operator kLinear = Define<LayerAttrs<>>("linear", kFloats, {{2, 3}}, CheckLinear, RunLinear,
                                              kLayerTraits, CostPerOutput);
// Inputs of one rank, whose leading dimensions broadcast.
const Operator kMatmul =
    Define<MatmulAttrs>("matmul", kNumbers, {2}, CheckMatmul, RunMatmul, kIsSmooth, CostPerRow);

}  // namespace tallow::ops
