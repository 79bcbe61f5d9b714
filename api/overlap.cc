#include "api/overlap.h"

#include <cstdlib>

namespace tallow {
namespace {

// The distances that some strides can add up to, each taken a limited number of times.
class Distances {
 public:
  // Gives the lowest address of the tensor.
  uintptr_t Add(const Tensor& tensor, const ops::Strided& layout) {
    auto lowest = reinterpret_cast<uintptr_t>(layout.data);
    for (int i = 0; i < tensor.rank(); ++i) {
      const uint64_t stride = std::abs(layout.strides[i]);
      if (layout.strides[i] < 0) lowest -= static_cast<uintptr_t>(stride * (tensor.shape[i] - 1));
      Add(stride, tensor.shape[i] - 1);
    }
    Add(1, ElementBytes(tensor.type) - 1);
    return lowest;
  }

  // The largest that the strides from this one on give.
  uint64_t Longest(int first = 0) const {
    uint64_t total = 0;
    for (int i = first; i < count_; ++i) total += steps_[i].stride * steps_[i].most;
    return total;
  }

  // Taking the long strides first leaves few choices.
  bool Include(uint64_t distance, int first = 0) {
    if (first == count_) return distance == 0;
    const auto [stride, most] = steps_[first];
    const uint64_t rest = Longest(first + 1);
    const uint64_t least = distance > rest ? (distance - rest + stride - 1) / stride : 0;
    for (uint64_t times = least; times <= std::min(most, distance / stride); ++times) {
      if (--patience_ < 0 || Include(distance - times * stride, first + 1)) return true;
    }
    return false;
  }

  // Whether each stride passes all that the shorter ones reach.
  bool AreNested() const {
    for (int i = 0; i < count_; ++i) {
      if (steps_[i].stride <= Longest(i + 1)) return false;
    }
    return !has_repeats_;
  }

 private:
  struct Step {
    uint64_t stride;
    uint64_t most;
  };

  void Add(uint64_t stride, uint64_t most) {
    if (most == 0) return;
    Step* end = steps_ + count_;
    Step* at = std::find_if(steps_, end, [&](const Step& step) { return step.stride <= stride; });
    if (stride == 0 || (at != end && at->stride == stride)) {
      has_repeats_ = true;
      if (stride != 0) at->most += most;
      return;
    }
    std::copy_backward(at, end, end + 1);
    *at = {stride, most};
    ++count_;
  }

  Step steps_[2 * kMaxRank + 1] = {};  // the longest first
  int count_ = 0;
  bool has_repeats_ = false;
  int patience_ = 1 << 20;
};

}  // namespace

// A byte of `a` lies some distance after its first, and one of `b` some distance before its last.
bool ShareMemory(const Tensor& a, const ops::Strided& a_layout, const Tensor& b,
                 const ops::Strided& b_layout) {
  if (a.count() == 0 || b.count() == 0) return false;
  Distances distances;
  const uint64_t first_of_b = distances.Add(b, b_layout);
  const uint64_t last_of_b = first_of_b + distances.Longest();
  const uint64_t first_of_a = distances.Add(a, a_layout);
  return first_of_a <= last_of_b && distances.Include(last_of_b - first_of_a);
}

bool RepeatsElements(const Tensor& tensor, const ops::Strided& layout) {
  if (tensor.count() == 0) return false;
  Distances distances;
  distances.Add(tensor, layout);
  return !distances.AreNested();
}

}  // namespace tallow
