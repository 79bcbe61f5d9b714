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

// Pads an axis so that the output has ceil(input / stride) elements. An odd one goes to the end,
// or else to the start.
ops::SlidingAxis<SymInt> WithSamePadding(ops::SlidingAxis<SymInt> axis, const SymInt& input,
                                         bool favours_end = true);
// Gives the result of such a window on x the plain formulas for its sizes.
void RestateAsSame(Expr result, Expr x, const Window& window);

struct Deformation {
  Expr offsets;  // [batch, groups * taps * 2, height, width]
  Expr mask;     // optional
  SymInt groups;
};
// Unlike the others, it is channels-first.
Expr DeformableConvolution(Expr x, Expr weight, Expr bias, const SymInt& groups,
                           const Window& window, const Deformation& deformation);

}  // namespace tallow::compiler
