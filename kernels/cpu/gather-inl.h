// Copies the input under a convolution's windows into the rows of a matrix.
#if defined(TALLOW_SIMD_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_GATHER_INL_H
#undef TALLOW_SIMD_GATHER_INL_H
#else
#define TALLOW_SIMD_GATHER_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include "kernels/cpu/gemm.h"
#include "kernels/cpu/vectors-inl.h"
#include "kernels/portable/window.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// In the widest vectors that a run fills. The last of them may overlap the one before.
template <typename From, typename To, size_t kAtOnce = hn::MaxLanes(hn::ScalableTag<To>())>
void CopyRuns(Rows<const From> from, int64_t runs, int64_t count, Rows<To> to) {
  if constexpr (kAtOnce > 1) {
    if (count < int64_t{kAtOnce}) return CopyRuns<From, To, kAtOnce / 2>(from, runs, count, to);
  }
  const hn::CappedTag<To, kAtOnce> wide;
  const hn::Rebind<From, decltype(wide)> narrow;
  const auto copy = [&](int64_t i) TALLOW_LAMBDA {
    if constexpr (std::is_same_v<From, To>) {
      hn::StoreU(hn::LoadU(narrow, from.data + i), wide, to.data + i);
    } else {
      hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, from.data + i)), wide, to.data + i);
    }
  };
  const int64_t last = count - int64_t{kAtOnce};
  for (; runs > 0; --runs, from.data += from.stride, to.data += to.stride) {
    for (int64_t i = 0; i < last; i += kAtOnce) copy(i);
    copy(last);
  }
}

template <typename From, typename To>
struct Gatherer {
  // One row for each of `count` output pixels, from `pixel` on.
  HWY_INLINE void Fill(const ops::Window& window, int64_t pixel, int64_t count,
                       Rows<To> rows) const {
    const auto& [z_axis, y_axis, x_axis] = window.axes;
    for (const int64_t end = pixel + count; pixel < end;) {
      int64_t position[3];
      const int64_t image = window.Locate(pixel, position);
      const int64_t pixels = std::min(end - pixel, x_axis.output - position[2]);
      for (int64_t k = 0; k < z_axis.kernel; ++k) {
        const int64_t z = z_axis.Source(transposed, position[0], k);
        for (int64_t j = 0; j < y_axis.kernel; ++j) {
          const int64_t y = y_axis.Source(transposed, position[1], j);
          const int64_t start = ((image * z_axis.input + z) * y_axis.input + y) * x_axis.input;
          FillLine(x_axis, z < 0 || y < 0 ? Rows<const From>() : input.At(start, 0), position[2],
                   position[2] + pixels,
                   rows.At(0, (k * y_axis.kernel + j) * x_axis.kernel * depth));
        }
      }
      pixel += pixels;
      rows = rows.At(pixels, 0);
    }
  }

  // The windows of some neighbours on one line of the output, for one line of the kernel. A `line`
  // that is padding has no data.
  HWY_INLINE void FillLine(const ops::WindowAxis axis, Rows<const From> line, int64_t x,
                           int64_t end, Rows<To> rows) const {
    const bool is_contiguous = axis.dilation == 1 && depth == line.stride;
    while (x < end) {
      const int64_t start = x * axis.stride - axis.before;
      int64_t pixels = 1;
      if (line.data == nullptr) {
        pixels = end - x;
        Pad(pixels, axis.kernel * depth, rows);
      } else if (!transposed && start >= 0 && start + axis.extent() <= axis.input) {
        pixels = std::min((axis.input - axis.extent() - start) / axis.stride + 1, end - x);
        const int64_t taps_at_once = is_contiguous ? axis.kernel : 1;
        for (int64_t tap = 0; tap < axis.kernel; tap += taps_at_once) {
          CopyRuns<From>({line.At(start + tap * axis.dilation, 0).data, axis.stride * line.stride},
                         pixels, taps_at_once * depth, rows.At(0, tap * depth));
        }
      } else if (!transposed && is_contiguous) {
        const int64_t first = std::clamp<int64_t>(-start, 0, axis.kernel);
        const int64_t last = std::clamp<int64_t>(axis.input - start, first, axis.kernel);
        Pad(1, axis.kernel * depth, rows);
        if (first < last)
          CopyRuns(line.At(start + first, 0), 1, (last - first) * depth, rows.At(0, first * depth));
      } else {
        for (int64_t tap = 0; tap < axis.kernel; ++tap) {
          if (const int64_t source = axis.Source(transposed, x, tap); source >= 0) {
            CopyRuns(line.At(source, 0), 1, depth, rows.At(0, tap * depth));
          } else {
            Pad(1, depth, rows.At(0, tap * depth));
          }
        }
      }
      x += pixels;
      rows = rows.At(pixels, 0);
    }
  }

  HWY_INLINE void Pad(int64_t runs, int64_t count, Rows<To> rows) const {
    const hn::ScalableTag<To> tag;
    constexpr auto kAtOnce = static_cast<int64_t>(hn::MaxLanes(tag));
    for (; runs > 0; --runs, rows.data += rows.stride) {
      if constexpr (HWY_TARGET == HWY_AVX3) {  // whose masks are quicker than a call
        for (int64_t i = 0; i < count; i += kAtOnce)
          hn::StoreN(hn::Set(tag, padding), tag, rows.data + i, count - i);
      } else {
        std::fill_n(rows.data, count, padding);
      }
    }
  }

  Rows<const From> input;  // a row for each pixel, from the first channel that is wanted
  int64_t depth;           // how many channels are wanted, at least 1
  To padding;
  bool transposed;
};

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
