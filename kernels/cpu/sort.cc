// Sorting by radix, on keys whose order as unsigned integers is that of the elements.
#include <cstring>
#include <utility>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::simd {
namespace {

template <typename Key>
struct __attribute__((packed, aligned(4))) Entry {
  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }

  Key key;
  uint32_t position;
};

// NaN is the largest, and the two zeros are equal.
template <typename Key, typename T>
Key KeyOf(T value) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  Key bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  if constexpr (std::is_floating_point_v<T>) {
    const Key size = bits & ~kSign;
    const Key is_negative = -(bits >> (8 * sizeof(Key) - 1));
    return value != value ? ~Key{0} : kSign + ((size ^ is_negative) - is_negative);
  }
  return bits ^ kSign;
}

// The entries are in the order of their positions. Gives whichever of the two buffers is sorted.
template <typename Key>
const Entry<Key>* Sort(const KernelContext& call, Entry<Key>* entries, Entry<Key>* spare,
                       int64_t count) {
  constexpr int64_t kFewest = 16 * sizeof(Key);
  constexpr int kMostBits = 11;
  if (count < kFewest) {
    std::sort(entries, entries + count);
    return entries;
  }
  Key least = entries[0].key;
  for (int64_t i = 0; i < count; ++i) least = std::min(least, Key{entries[i].key});
  // Only the bits in which they differ take a pass.
  Key differing = 0;
  for (int64_t i = 0; i < count; ++i) differing |= entries[i].key -= least;
  const int bits = count < 8 << kMostBits ? 8 : kMostBits;
  const Key mask = (Key{1} << bits) - 1;
  for (int shift = 0; shift < int{8 * sizeof(Key)} && !call.IsCancelled();) {
    if ((differing >> shift & 1) == 0) {
      ++shift;
      continue;
    }
    uint32_t starts[1 << kMostBits];
    std::fill_n(starts, mask + 1, 0);
    for (int64_t i = 0; i < count; ++i) ++starts[entries[i].key >> shift & mask];
    for (uint32_t digit = 0, total = 0; digit <= mask; ++digit)
      total += std::exchange(starts[digit], total);
    for (int64_t i = 0; i < count; ++i)
      spare[starts[entries[i].key >> shift & mask]++] = entries[i];
    std::swap(entries, spare);
    shift += bits;
  }
  return entries;
}

// Where few are wanted, a buffer of candidates is cut down whenever it fills, and lets in only what
// beats the last that stayed.
template <typename Key, typename Function>
const Entry<Key>* SortFirst(const Function& entry_at, int64_t count, int64_t wanted,
                            Entry<Key>* entries) {
  const int64_t room = std::max<int64_t>(2 * wanted, 32);
  int64_t held = 0;
  for (int64_t k = 0; k < count;) {
    for (const Key bound = held > 0 ? entries[wanted - 1].key : 0; k < count && held < room; ++k) {
      const Entry<Key> entry = entry_at(k);
      if (k < room || entry.key < bound) entries[held++] = entry;
    }
    std::nth_element(entries, entries + wanted - 1, entries + held);
    held = wanted;
  }
  std::sort(entries, entries + wanted);
  return entries;
}

int64_t EntriesPerThread(const KernelContext& call) {
  return 2 * call.input(0).shape[ops::AxisOf(call)];
}

// One lane cannot be shared, so it has no more scratch for more threads.
bool IsShared(const KernelContext& call) {
  return ops::Lanes(call.input(0).shape, ops::AxisOf(call)).count() >= call.thread_count();
}

template <typename T>
void SortLanes(const KernelContext& call, Share share, int thread) {
  using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const ops::Lanes lanes(call.input(0).shape, ops::AxisOf(call));
  const int64_t wanted = call.output().shape[ops::AxisOf(call)];
  const Key flip = ops::Decode<ops::ArgSortAttrs>(call).descending ? ~Key{0} : 0;
  Entry<Key>* entries = call.scratch<Entry<Key>>() + thread * EntriesPerThread(call);
  for (int64_t lane = share.first; lane < share.end() && !call.IsCancelled(); ++lane) {
    const T* values = call.input(0).as<T>() + lanes.Start(lane);
    const auto entry_at = [=](int64_t k) {
      return Entry<Key>{KeyOf<Key>(values[k * lanes.inner]) ^ flip, static_cast<uint32_t>(k)};
    };
    const Entry<Key>* sorted = nullptr;
    if (wanted * 64 <= lanes.length) {
      sorted = SortFirst(entry_at, lanes.length, wanted, entries);
    } else {
      for (int64_t k = 0; k < lanes.length; ++k) entries[k] = entry_at(k);
      sorted = Sort(call, entries, entries + lanes.length, lanes.length);
    }
    int64_t* positions = call.output().as<int64_t>() + lanes.Start(lane, wanted);
    for (int64_t k = 0; k < wanted; ++k)
      positions[k * lanes.inner] = static_cast<int64_t>(sorted[k].position);
  }
}

bool Accepts(const KernelContext& call) {
  if (call.input(0).shape[ops::AxisOf(call)] > UINT32_MAX) return false;
  call.ReserveScratch((IsShared(call) ? call.thread_count() : 1) * EntriesPerThread(call) *
                      (ElementBytes(call.input(0).type) + sizeof(uint32_t)));
  return true;
}

Status Run(const KernelContext& call) {
  const ops::Lanes lanes(call.input(0).shape, ops::AxisOf(call));
  return ops::Dispatch<ops::kNumbers>(call.input(0).type, [&](auto zero) {
    if (!IsShared(call)) return SortLanes<decltype(zero)>(call, Share(lanes.count(), 1, 0), 0);
    InShares(call, lanes.count(), 8 * lanes.length,
             [&](int thread, Share share) { SortLanes<decltype(zero)>(call, share, thread); });
  });
}

constexpr const Operator* kOperators[] = {&ops::kArgSort};

}  // namespace

const FastKernel kSort = {"radix sort", kOperators,          Accepts, Run, nullptr,
                          nullptr,      SetOf(DType::kInt64)};

}  // namespace tallow::simd
