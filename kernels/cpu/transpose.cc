// Transposes are bound by memory, so vectors of 128 bits are enough.
#include "kernels/cpu/transpose.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transpose.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// In rounds that each interleave the first half of the rows with the second.
template <typename T>
HWY_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  const hn::Full128<T> d;
  constexpr int kSide = hn::MaxLanes(d);
  hn::Vec<decltype(d)> rows[kSide];
  Unrolled<kSide>([&](int i) TALLOW_LAMBDA { rows[i] = hn::LoadU(d, from + i * from_stride); });
  Unrolled<hwy::FloorLog2(kSide)>([&](int) TALLOW_LAMBDA {
    hn::Vec<decltype(d)> next[kSide];
    Unrolled<kSide / 2>([&](int i) TALLOW_LAMBDA {
      next[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    });
    Unrolled<kSide>([&](int i) TALLOW_LAMBDA { rows[i] = next[i]; });
  });
  Unrolled<kSide>([&](int i) TALLOW_LAMBDA { hn::StoreU(rows[i], d, to + i * to_stride); });
}

// Between planes and pixels of two or three channels. The last vector may overlap the one before.
template <typename T>
void Interleave(const T* planes, int64_t stride, int64_t channels, int64_t count, T* pixels) {
  const hn::Full128<T> d;
  constexpr int64_t kSide = hn::MaxLanes(d);
  for (int64_t i = 0; i < count; i += kSide) {
    const int64_t at = std::min(i, count - kSide);
    const auto plane = [&](int c) TALLOW_LAMBDA { return hn::LoadU(d, planes + c * stride + at); };
    channels == 2 ? hn::StoreInterleaved2(plane(0), plane(1), d, pixels + 2 * at)
                  : hn::StoreInterleaved3(plane(0), plane(1), plane(2), d, pixels + 3 * at);
  }
}

template <typename T>
void Deinterleave(const T* pixels, int64_t channels, int64_t count, T* planes, int64_t stride) {
  const hn::Full128<T> d;
  constexpr int64_t kSide = hn::MaxLanes(d);
  for (int64_t i = 0; i < count; i += kSide) {
    const int64_t at = std::min(i, count - kSide);
    hn::Vec<decltype(d)> parts[3];
    if (channels == 2) {
      hn::LoadInterleaved2(d, pixels + 2 * at, parts[0], parts[1]);
    } else {
      hn::LoadInterleaved3(d, pixels + 3 * at, parts[0], parts[1], parts[2]);
      hn::StoreU(parts[2], d, planes + 2 * stride + at);
    }
    hn::StoreU(parts[0], d, planes + at);
    hn::StoreU(parts[1], d, planes + stride + at);
  }
}

template <typename T>
void TransposeAs(const Transposition& matrix) {
  constexpr int64_t kSide = 16 / sizeof(T);
  const auto [source, from_stride, rows, columns, target, to_stride] = matrix;
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  if ((rows == 2 || rows == 3) && to_stride == rows && columns >= kSide)
    return Interleave(from, from_stride, rows, columns, to);
  // 32-bit Arm has no such loads for 64 bits.
  if constexpr (sizeof(T) < 8 || !HWY_ARCH_ARM_V7) {
    if ((columns == 2 || columns == 3) && from_stride == columns && rows >= kSide)
      return Deinterleave(from, columns, rows, to, to_stride);
  }
  if (rows < kSide || columns < kSide) {
    // The longer side goes inside.
    const bool goes_down = rows > columns;
    const int64_t from_step = goes_down ? from_stride : 1;
    const int64_t to_step = goes_down ? 1 : to_stride;
    for (int64_t j = 0; j < std::min(rows, columns); ++j) {
      const T* line = from + j * (goes_down ? 1 : from_stride);
      T* place = to + j * (goes_down ? to_stride : 1);
      for (int64_t i = 0; i < std::max(rows, columns); ++i)
        std::memcpy(place + i * to_step, line + i * from_step, sizeof(T));
    }
    return;
  }
  // A band writes whole cache lines. The last blocks overlap those before them.
  for (int64_t band = 0; band < rows; band += 4 * kSide) {
    for (int64_t i = 0; i < columns; i += kSide) {
      const int64_t column = std::min(i, columns - kSide);
      for (int64_t j = band; j < std::min(band + 4 * kSide, rows); j += kSide) {
        const int64_t row = std::min(j, rows - kSide);
        TransposeSquare(from + row * from_stride + column, from_stride,
                        to + column * to_stride + row, to_stride);
      }
    }
  }
}

void TransposeElements(const Transposition& matrix, int width) {
  (width == 1   ? TransposeAs<uint8_t>
   : width == 2 ? TransposeAs<uint16_t>
   : width == 4 ? TransposeAs<float>
                : TransposeAs<uint64_t>)(matrix);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(TransposeElements);

}  // namespace

void Transpose(const Transposition& matrix, int element_bytes) {
  HWY_DYNAMIC_DISPATCH(TransposeElements)(matrix, element_bytes);
}

}  // namespace tallow::simd
#endif
