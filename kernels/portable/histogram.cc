#include <cstring>

#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckCountBins(const KernelContext& call) {
  TALLOW_REQUIRE(call, call.input_count() == 1 || (call.input(1).type == DType::kFloat64 &&
                                                   call.input(1).shape == call.input(0).shape));
  return call.ExpectOutput(DType::kFloat64, {call.output().count()});
}

Status RunCountBins(const KernelContext& call) {
  const int64_t bins = call.output().count();
  const double* weights = call.input_count() > 1 ? call.input(1).as<double>() : nullptr;
  auto* sums = call.output().as<uint8_t>();
  std::memset(sums, 0, call.output().bytes());
  const auto change = [=](int64_t bin, auto number, const auto& function) {
    std::memcpy(&number, sums + bin * 8, 8);
    const auto changed = function(number);
    std::memcpy(sums + bin * 8, &changed, 8);
  };
  return Dispatch<kIntegers>(call.input(0).type, [&](auto zero) {
    const auto* positions = call.input(0).as<decltype(zero)>();
    // Integers add up much sooner, where one bin is hit again and again.
    for (int64_t i = 0, count = call.input(0).count(); i < count; ++i) {
      if (positions[i] < 0 || positions[i] >= bins) continue;
      if (weights != nullptr) {
        change(positions[i], 0.0, [&](double sum) { return sum + weights[i]; });
      } else {
        change(positions[i], int64_t{0}, [](int64_t sum) { return sum + 1; });
      }
    }
    for (int64_t bin = 0; weights == nullptr && bin < bins; ++bin)
      change(bin, int64_t{0}, [](int64_t sum) { return static_cast<double>(sum); });
  });
}

}  // namespace

// Inputs: each element's bin, and optionally its weight. Those outside the bins are left out.
const Operator kCountBins = {"count_bins", kIntegers, {{1, 2}}, CheckCountBins, RunCountBins};

}  // namespace tallow::ops
