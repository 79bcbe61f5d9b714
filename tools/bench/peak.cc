#include "tools/bench/peak.h"

#include <chrono>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/peak.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Gives the number of operations.
double MultiplyAndAdd(float factor, volatile float* result) {
  // Enough independent sums to fill every unit's pipeline.
  constexpr int kSums = 12;
  constexpr int kRounds = 10'000'000;
  const hn::ScalableTag<float> d;
  const auto x = hn::Set(d, factor);
  hn::Vec<decltype(d)> sums[kSums];
  HWY_UNROLL(12)
  for (int i = 0; i < kSums; ++i) sums[i] = hn::Set(d, static_cast<float>(i));
  for (int round = 0; round < kRounds; ++round) {
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::MulAdd(sum, x, x);
  }
  HWY_UNROLL(12)
  for (const auto& sum : sums) *result = hn::GetLane(sum);
  return 2.0 * kSums * kRounds * static_cast<double>(hn::Lanes(d));
}

}  // namespace tallow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow {
HWY_EXPORT(MultiplyAndAdd);

double MeasurePeak() {
  volatile float number = 0.5F;
  const auto start = std::chrono::steady_clock::now();
  const double operations = HWY_DYNAMIC_DISPATCH(MultiplyAndAdd)(number, &number);
  return operations /
         std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tallow

#endif
