#include "api/built_in.h"

#include <iterator>

#include "delegates/xnnpack/backend/backend.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/operators.h"

#ifdef TALLOW_SELECTION
#include TALLOW_SELECTION
#endif

namespace tallow {

Registry BuiltIn() {
#ifdef TALLOW_SELECTION
  // Each list ends in a null, as it may otherwise be empty.
  static constexpr const Operator* kOperators[] = {TALLOW_SELECTED_OPERATORS nullptr};
  static constexpr const FastKernel* kKernels[] = {TALLOW_SELECTED_KERNELS nullptr};
  static constexpr const Backend* kBackends[] = {TALLOW_SELECTED_BACKENDS nullptr};
  return {{kOperators, std::size(kOperators) - 1},
          {kKernels, std::size(kKernels) - 1},
          {kBackends, std::size(kBackends) - 1}};
#else
  static constexpr const Backend* kBackends[] = {&xnnpack::kBackend};
  return {ops::All(), simd::kFastKernels, kBackends};
#endif
}

}  // namespace tallow
