// Convolution and pooling. Tallow's are channels-last, with a batch and 2 or 3 spatial dimensions.
// A front end for channels-first tensors wraps each in permutes, which the layout pass cancels.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// From [batch, channels, spatial...]. One spatial dimension becomes two, of which the first is 1.
Expr ToChannelsLast(Expr x);
Expr ToChannelsFirst(Expr x, int spatial_rank);
// From [in, out / groups, kernel...], as transposed convolutions often have it, to [out, in /
// groups, kernel...].
Expr SwapChannels(Expr weight, const SymInt& groups);

// For the last spatial dimensions.
using Window = List<ops::SlidingAxis<SymInt>>;

// Pads the end of an axis, so that a last window which begins within the input counts too.
ops::SlidingAxis<SymInt> InCeilMode(ops::SlidingAxis<SymInt> axis, const SymInt& input);

// The weight is [out, kernel..., in / groups], and the bias is optional.
Expr Convolution(Expr x, Expr weight, Expr bias, const SymInt& groups, const Window& window);
Expr TransposedConvolution(Expr x, Expr weight, Expr bias, const SymInt& groups,
                           const Window& window);

struct Pooling {
  const Operator& op;  // kMaxPool or kAveragePool
  SymInt divisor = ops::kCountInside;
  bool with_indices = false;  // a second result has each maximum's pixel
};
List<Expr> Pool(Expr x, const Pooling& pooling, const Window& window);
// The sizes are for the last spatial dimensions.
List<Expr> AdaptivePool(Expr x, const Pooling& pooling, const Dims& sizes);

}  // namespace tallow::compiler
