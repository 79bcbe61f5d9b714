// Permutes, slices, concatenation and padding, as strided copies in tiles.
#include "kernels/portable/movement.h"

#include <cstdlib>
#include <cstring>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"

#ifndef TALLOW_SIMD_MOVEMENT_SHARED
#define TALLOW_SIMD_MOVEMENT_SHARED
namespace tallow::simd {

// Its steps are in bytes.
struct Loop {
  int64_t count = 1;
  int64_t to = 0;
  int64_t from = 0;
};

// Two loops over units of bytes that stay together.
struct CopyTile {
  const uint8_t* from;
  uint8_t* to;
  Loop inner;
  Loop outer;
  int64_t unit;
  bool has_elements;  // a unit is one element, and aligned as such
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/movement.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <size_t kBytes>
HWY_INLINE void MoveBytes(const uint8_t* from, uint8_t* to) {
  const hn::CappedTag<uint8_t, kBytes> d;
  for (size_t i = 0; i < kBytes; i += hn::MaxLanes(d))
    hn::StoreU(hn::LoadU(d, from + i), d, to + i);
}

// Each unit has kBytes or, unless kIsExact, more.
template <size_t kBytes, bool kIsExact>
void CopyUnits(const CopyTile& shared) {
  const CopyTile tile = shared;  // the stores below could otherwise change it
  const int64_t last = tile.unit - int64_t{kBytes};
  for (int64_t j = 0; j < tile.outer.count; ++j) {
    const uint8_t* from = tile.from + j * tile.outer.from;
    uint8_t* to = tile.to + j * tile.outer.to;
    HWY_UNROLL(4)
    for (int64_t i = 0; i < tile.inner.count; ++i) {
      const uint8_t* source = from + i * tile.inner.from;
      uint8_t* target = to + i * tile.inner.to;
      if constexpr (kIsExact) {
        std::memcpy(target, source, kBytes);
      } else {
        for (int64_t at = 0; at < last; at += kBytes) MoveBytes<kBytes>(source + at, target + at);
        MoveBytes<kBytes>(source + last, target + last);
      }
    }
  }
}

// For rows that are written in order, and read backwards or from every other element.
template <typename T>
void CopyVectors(const CopyTile& shared) {
  const CopyTile tile = shared;
  const hn::CappedTag<T, 32 / sizeof(T)> d;
  constexpr int64_t kCount = hn::MaxLanes(d);
  for (int64_t j = 0; j < tile.outer.count; ++j) {
    const auto* from = reinterpret_cast<const T*>(tile.from + j * tile.outer.from);
    auto* to = reinterpret_cast<T*>(tile.to + j * tile.outer.to);
    const int64_t step = tile.inner.from / int64_t{sizeof(T)};
    int64_t i = 0;
    for (; i + kCount < tile.inner.count; i += kCount) {
      hn::StoreU(step < 0 ? hn::Reverse(d, hn::LoadU(d, from - i - (kCount - 1)))
                          : hn::ConcatEven(d, hn::LoadU(d, from + 2 * i + kCount),
                                           hn::LoadU(d, from + 2 * i)),
                 d, to + i);
    }
    for (; i < tile.inner.count; ++i) std::memcpy(to + i, from + i * step, sizeof(T));
  }
}

void CopyOneTile(CopyTile tile) {
  const auto unit = tile.unit;
  const Loop inner = tile.inner;
  const Loop outer = tile.outer;
  if (unit >= 2048) {
    for (int64_t i = 0; i < inner.count * outer.count; ++i) {
      const int64_t j = i / inner.count;
      std::memcpy(tile.to + j * outer.to + i % inner.count * inner.to,
                  tile.from + j * outer.from + i % inner.count * inner.from,
                  static_cast<size_t>(unit));
    }
    return;
  }
  if (tile.has_elements && inner.to == unit) {
    const auto width = static_cast<int>(unit);
    if (outer.from == unit && inner.from > 0 && inner.count > 1)
      return Transpose(
          {tile.from, inner.from / unit, inner.count, outer.count, tile.to, outer.to / unit},
          width);
    if (inner.count >= 16 && inner.from == 0) {
      for (int64_t j = 0; j < outer.count; ++j)
        ops::RepeatElement(tile.from + j * outer.from, width, inner.count, tile.to + j * outer.to);
      return;
    }
    if (inner.count >= 16 && (inner.from == -unit || inner.from == 2 * unit)) {
      return (unit == 1   ? CopyVectors<uint8_t>
              : unit == 2 ? CopyVectors<uint16_t>
              : unit == 4 ? CopyVectors<float>
                          : CopyVectors<uint64_t>)(tile);
    }
  }
  if (inner.count < 8 && outer.count > inner.count) std::swap(tile.inner, tile.outer);
  (unit == 1   ? CopyUnits<1, true>
   : unit == 2 ? CopyUnits<2, true>
   : unit == 3 ? CopyUnits<3, true>
   : unit == 4 ? CopyUnits<4, true>
   : unit < 8  ? CopyUnits<4, false>
   : unit == 8 ? CopyUnits<8, true>
   : unit < 16 ? CopyUnits<8, false>
   : unit < 32 ? CopyUnits<16, false>
   : unit < 64 ? CopyUnits<32, false>
               : CopyUnits<64, false>)(tile);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(CopyOneTile);

// A copy's dimensions from the inside out, merged where both sides allow it.
struct Loops {
  Loops(const Shape& shape, const ops::Strided& to, const ops::Strided& from, int width)
      : unit(width) {
    for (int i = shape.rank - 1; i >= 0; --i) {
      const Loop next = {shape[i], to.strides[i], from.strides[i]};
      if (next.count == 1) continue;
      if (count == 0 && next.to == unit && next.from == unit) {
        unit *= next.count;
      } else if (Loop* last = all + count - (count > 0 ? 1 : 0);
                 count > 0 && next.to == last->to * last->count &&
                 next.from == last->from * last->count) {
        last->count *= next.count;
      } else {
        all[count++] = next;
      }
    }
    // In a transpose, the second loop is the one that reads in order.
    Loop* reader = std::find_if(all + 1, all + std::max(count, 1),
                                [&](const Loop& loop) { return loop.from == unit; });
    if (reader < all + count && unit < 64) std::rotate(all + 1, reader, reader + 1);
  }

  Loop all[kMaxRank];
  int count = 0;
  int64_t unit;  // the bytes that stay together
};

void Copy(const KernelContext& call, const Shape& shape, const ops::Strided& to,
          const ops::Strided& from) {
  constexpr int64_t kTileBytes = 16 << 10;
  if (shape.Count() == 0) return;
  const int width = ElementBytes(call.output().type);
  const Loops loops(shape, to, from, width);
  const int64_t unit = loops.unit;
  if (loops.count == 0) {
    return InShares(call, DivideUp(unit, 64), 16, [&](int, Share lines) {
      const int64_t first = 64 * lines.first;
      std::memcpy(to.data + first, from.data + first,
                  static_cast<size_t>(std::min(64 * lines.end(), unit) - first));
    });
  }
  const Loop inner = loops.all[0];
  const Loop outer = loops.all[1];
  // A transpose takes whole cache lines on both sides.
  const int64_t least = outer.from == unit ? std::min(DivideUp(64, unit), outer.count) : 1;
  const int64_t units = DivideUp(kTileBytes, unit);
  const int64_t across =
      std::min(inner.count, std::max(units / least / 16 * 16, std::min<int64_t>(units, 16)));
  const int64_t down = std::min(outer.count, std::max(units / across / least, int64_t{1}) * least);
  const int64_t tiles_across = DivideUp(inner.count, across);
  const int64_t tiles = tiles_across * DivideUp(outer.count, down);
  const int64_t planes = shape.Count() * width / unit / inner.count / outer.count;
  const auto copy = HWY_DYNAMIC_POINTER(CopyOneTile);
  InShares(call, planes * tiles, across * down * unit / 4, [&](int, Share share) {
    for (int64_t index = share.first; index < share.end(); ++index) {
      const int64_t i = index % tiles % tiles_across * across;
      const int64_t j = index % tiles / tiles_across * down;
      CopyTile tile = {from.data + i * inner.from + j * outer.from,
                       to.data + i * inner.to + j * outer.to,
                       {std::min(across, inner.count - i), inner.to, inner.from},
                       {std::min(down, outer.count - j), outer.to, outer.from},
                       unit,
                       unit == width};
      for (int64_t k = 2, plane = index / tiles; k < loops.count; plane /= loops.all[k++].count) {
        tile.from += plane % loops.all[k].count * loops.all[k].from;
        tile.to += plane % loops.all[k].count * loops.all[k].to;
      }
      copy(tile);
    }
  });
}

Status Run(const KernelContext& call) {
  ops::RunCopies(call, Copy);
  return {};
}

#define TALLOW_ADDRESS(name) &ops::k##name,
constexpr const Operator* kOperators[] = {TALLOW_COPYING_OPS(TALLOW_ADDRESS)};
#undef TALLOW_ADDRESS

}  // namespace

const FastKernel kTranspose = {
    "tiled copy", kOperators, [](const KernelContext& call) { return call.output().count() >= 64; },
    Run,          nullptr,    nullptr,
    kAnyType};

}  // namespace tallow::simd
#endif
