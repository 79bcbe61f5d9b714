// Matrix products with one row or one column, where packing would be most of the work.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/layers.h"

#ifndef TALLOW_SIMD_VECTOR_PRODUCT_SHARED
#define TALLOW_SIMD_VECTOR_PRODUCT_SHARED
namespace tallow::simd {

inline constexpr int64_t kSummedColumns = 512;

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/vector_product.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

constexpr int kRowsAtOnce = 4;

// Four rows of a few quads each, such as a low-rank adapter has. Their sums are finished together.
HWY_INLINE void DotShortRows(const float* rows, const float* vector, int64_t depth, float* output) {
  const hn::Full128<float> d;
  hn::Vec<decltype(d)> sums[4];
  Unrolled<4>([&](int r) TALLOW_LAMBDA { sums[r] = hn::Zero(d); });
  for (int64_t k = 0; k < depth; k += 4) {
    Unrolled<4>([&](int r) TALLOW_LAMBDA {
      sums[r] = hn::MulAdd(hn::LoadU(d, rows + r * depth + k), hn::LoadU(d, vector + k), sums[r]);
    });
  }
  const auto pairs = [&](auto low, auto high) TALLOW_LAMBDA {
    return hn::Add(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
  };
  hn::StoreU(pairs(pairs(sums[0], sums[1]), pairs(sums[2], sums[3])), d, output);
}

// Each row of the matrix times the vector.
void DotRows(const float* matrix, const float* vector, int64_t depth, Share rows, float* output) {
  int64_t row = rows.first;
  for (; depth <= 32 && depth % 4 == 0 && row + 4 <= rows.end(); row += 4)
    DotShortRows(matrix + row * depth, vector, depth, output + row);
  for (; row < rows.end(); row += kRowsAtOnce) {
    double totals[kRowsAtOnce] = {};
    for (int64_t first = 0; first < depth; first += ops::kMostProductsInARow) {
      const float* lines[kRowsAtOnce];
      V sums[kRowsAtOnce];
      Unrolled<kRowsAtOnce>([&](int r) TALLOW_LAMBDA {
        lines[r] = matrix + std::min(row + r, rows.end() - 1) * depth + first;
        sums[r] = hn::Zero(D());
      });
      ForEachVector(std::min(ops::kMostProductsInARow, depth - first),
                    [&](int64_t k, auto lanes) TALLOW_LAMBDA {
                      const V factors = lanes.Load(vector + first + k);
                      Unrolled<kRowsAtOnce>([&](int r) TALLOW_LAMBDA {
                        sums[r] = hn::MulAdd(lanes.Load(lines[r] + k), factors, sums[r]);
                      });
                    });
      Unrolled<kRowsAtOnce>([&](int r) TALLOW_LAMBDA { totals[r] += hn::ReduceSum(D(), sums[r]); });
    }
    for (int64_t r = 0; r < std::min<int64_t>(kRowsAtOnce, rows.end() - row); ++r)
      output[row + r] = static_cast<float>(totals[r]);
  }
}

// The sum of the matrix's rows, each times an element of the vector. Halving keeps the digits.
void AddRows(const float* matrix, int64_t stride, const float* vector, int64_t depth,
             int64_t columns, float* output) {
  constexpr int kTerms = 8;
  if (depth > 1024) {
    float other[kSummedColumns];
    const int64_t half = depth / 2;
    AddRows(matrix, stride, vector, half, columns, output);
    AddRows(matrix + half * stride, stride, vector + half, depth - half, columns, other);
    for (int64_t i = 0; i < columns; ++i) output[i] += other[i];
    return;
  }
  std::fill_n(output, columns, 0.0F);
  int64_t k = 0;
  const auto add = [&](auto terms) TALLOW_LAMBDA {
    constexpr int kCount = decltype(terms)::value;
    for (; k + kCount <= depth; k += kCount) {
      V factors[kCount];
      Unrolled<kCount>([&](int t) TALLOW_LAMBDA { factors[t] = Splat(vector[k + t]); });
      const float* lines = matrix + k * stride;
      ForEachVector(columns, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
        V sum = lanes.Load(output + i);
        Unrolled<kCount>([&](int t) TALLOW_LAMBDA {
          sum = hn::MulAdd(factors[t], lanes.Load(lines + t * stride + i), sum);
        });
        lanes.Store(sum, output + i);
      });
    }
  };
  add(std::integral_constant<int, kTerms>());
  add(std::integral_constant<int, 1>());
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(DotRows);
HWY_EXPORT(AddRows);

bool Accepts(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  return (shape.back() == 1 || shape[shape.rank - 2] == 1) && call.input(0).shape.back() >= 4;
}

Status Run(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const int64_t depth = call.input(0).shape.back();
  const int64_t length = shape.Count(shape.rank - 2, shape.rank);
  const bool is_column = shape.back() == 1;
  const bool takes_dots = is_column || ops::Decode<ops::MatmulAttrs>(call).b_is_transposed;
  const int64_t parts = DivideUp(length, takes_dots ? 64 : kSummedColumns);
  InShares(call, shape.Count() / length * parts, length / parts * depth, [&](int, Share tasks) {
    for (int64_t task = tasks.first; task < tasks.end(); ++task) {
      const auto operand = [&](int index) {
        return call.input(index).as<float>() +
               ops::MatrixStart(call.input(index).shape, shape, task / parts);
      };
      const Share part(length, parts, task % parts);
      float* output = call.output().as<float>() + task / parts * length;
      if (takes_dots) {
        HWY_DYNAMIC_DISPATCH(DotRows)(operand(is_column ? 0 : 1), operand(is_column ? 1 : 0), depth,
                                      part, output);
      } else {
        HWY_DYNAMIC_DISPATCH(AddRows)(operand(1) + part.first, length, operand(0), depth,
                                      part.count, output + part.first);
      }
    }
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kMatmul};

}  // namespace

const FastKernel kVectorProduct = {"vector product", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
