// Packs the right operand of a matrix product, and multiplies one row by narrow panels.
#include <cstring>

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/ukernels/microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/panels.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/narrow-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void CopyRows(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
              int64_t to_stride) {
  for (int64_t k = 0; k < rows; ++k)
    CopyFloats(from + k * from_stride, columns, to + k * to_stride);
}

// It is bound by reading the panels, so it reads several at once. The last vectors may be taken
// twice.
template <typename T>
int64_t MultiplyRowBy(const GemmArgs& shared, const T* panels, int64_t width) {
  constexpr int kVectors = 8;
  const GemmArgs p = shared;  // the stores below could otherwise change it
  const int64_t columns = p.columns / width * width;
  for (int64_t first = 0; first < columns; first += kVectors * kLanes) {
    const auto column = [&](int v) { return std::min(first + v * kLanes, columns - kLanes); };
    const T* lines[kVectors];
    V sums[kVectors];
    Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
      lines[v] = panels + column(v) / width * width * p.depth + column(v) % width;
      sums[v] = p.bias != nullptr ? WholeVector::Load(p.bias + column(v)) : hn::Zero(D());
      if (p.addend.data != nullptr)
        sums[v] = hn::Add(sums[v], WholeVector::Load(p.addend.data + column(v)));
    });
    for (int64_t k = 0; k < p.depth; ++k) {
      const V factor = Splat(p.a.data[k]);
      Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
        sums[v] = hn::MulAdd(factor, LoadWeights(lines[v] + k * width), sums[v]);
      });
    }
    Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
      WholeVector::Store(Clamped(sums[v], p.min, p.max), p.c.data + column(v));
    });
  }
  return columns;
}

int64_t MultiplyOneRow(const GemmArgs& p, int64_t width) {
  if (p.b.type == DType::kInt8)
    return MultiplyRowBy(p, static_cast<const int8_t*>(p.b.data), width);
  return WithFloatType(
      p.b, [&](const auto* panels) TALLOW_LAMBDA { return MultiplyRowBy(p, panels, width); });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(CopyRows);
HWY_EXPORT(MultiplyOneRow);

void* Target(Weights packed) { return const_cast<void*>(packed.data); }

}  // namespace

Weights Weights::PackedFor(const KernelContext& call) {
  return {call.packed, PackedType(call.input(1).type)};
}

DType PackedType(DType type) {
  return type == DType::kFloat16 && (Cpu() & (kAvx2 | kArm64)) == 0 ? DType::kFloat32 : type;
}

PackedLayout PanelLayout(const KernelContext& call, int64_t elements, int64_t variant) {
  return {static_cast<uint64_t>(elements) * ElementBytes(PackedType(call.input(1).type)), variant,
          1, true};
}

void TransposeWeights(Weights from, int64_t from_stride, int64_t rows, int64_t columns, Weights to,
                      int64_t to_stride) {
  if (from.type == to.type)
    return Transpose({from.data, from_stride, rows, columns, Target(to), to_stride},
                     ElementBytes(to.type));
  constexpr int64_t kAtOnce = 256;
  float wide[kAtOnce];
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += kAtOnce) {
      const int64_t count = std::min(kAtOnce, columns - first);
      Convert({(from + (row * from_stride + first)).data, from.type, wide, DType::kFloat32, count});
      Transpose(wide, count, 1, count, static_cast<float*>(Target(to)) + first * to_stride + row,
                to_stride);
    }
  }
}

// Only float32 lies with its rows in order.
void PackRows(const Unpacked& m, int64_t first, int64_t depth, Weights packed) {
  const GemmKernel& kernel = Best(gemm_kernels);
  for (int64_t column = 0; column < m.columns; column += kernel.tile.columns) {
    const int64_t columns = std::min(kernel.tile.columns, m.columns - column);
    const int64_t width = DivideUp(columns, kernel.column_unit) * kernel.column_unit;
    const Weights from = m.data + column * m.column_stride;
    const Weights panel = packed + (column * depth + first * width);
    if (columns < width)
      std::memset(Target(panel), 0,
                  static_cast<size_t>(m.depth * width * ElementBytes(panel.type)));
    if (m.depth_stride == 1 && (m.column_stride != 1 || from.type != DType::kFloat32)) {
      TransposeWeights(from, m.column_stride, columns, m.depth, panel, width);
    } else {
      HWY_DYNAMIC_DISPATCH(CopyRows)(from.floats(), m.depth_stride, m.depth, columns,
                                     static_cast<float*>(Target(panel)), width);
    }
  }
}

void Pack(const KernelContext& call, const Unpacked& matrix, Weights packed) {
  const int64_t width = PanelWidth();
  InShares(call, DivideUp(matrix.columns, width), matrix.depth * width, [&](int, Share panels) {
    Unpacked part = matrix;
    part.data = part.data + panels.first * width * matrix.column_stride;
    part.columns = std::min(panels.end() * width, matrix.columns) - panels.first * width;
    Pack(part, packed + panels.first * width * matrix.depth);
  });
}

int64_t MultiplyNarrowRow(const GemmArgs& product) {
  return HWY_DYNAMIC_DISPATCH(MultiplyOneRow)(product, PanelWidth());
}

}  // namespace tallow::simd
#endif
