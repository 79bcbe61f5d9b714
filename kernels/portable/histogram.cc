#include <algorithm>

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
  auto* sums = call.output().as<double>();
  const double* weights = call.input_count() > 1 ? call.input(1).as<double>() : nullptr;
  std::fill_n(sums, bins, 0);
  return Dispatch<kIntegers>(call.input(0).type, [&](auto zero) {
    const auto* positions = call.input(0).as<decltype(zero)>();
    for (int64_t i = 0, count = call.input(0).count(); i < count; ++i) {
      if (positions[i] >= 0 && positions[i] < bins)
        sums[positions[i]] += weights != nullptr ? weights[i] : 1;
    }
  });
}

}  // namespace

// Inputs: each element's bin, and optionally its weight. Those outside the bins are left out.
const Operator kCountBins = {"count_bins", kIntegers, {{1, 2}}, CheckCountBins, RunCountBins};

}  // namespace tallow::ops
