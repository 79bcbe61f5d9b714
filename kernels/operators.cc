#include "kernels/operators.h"

namespace tallow::ops {
namespace {

constexpr const Operator* kTable[] = {
#define TALLOW_OPERATOR(name) &k##name,
#include "kernels/operators.def"
#undef TALLOW_OPERATOR
};

}  // namespace

Span<const Operator* const> All() { return kTable; }

}  // namespace tallow::ops
