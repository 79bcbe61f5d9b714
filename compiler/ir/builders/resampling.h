// Builders that interpolate.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// Along the axis of the attributes. Every mode is separable, so an image is resized axis by axis.
Expr Resize(Expr x, const SymInt& size, const ops::ResizeAttrs<SymInt>& attrs);
// The same for uint8, in PyTorch's fixed point.
Expr ResizeBytes(Expr x, const SymInt& size, const ops::ResizeAttrs<SymInt>& attrs);
// Of [batch, channels, spatial...], at the points of [batch, spatial..., coordinates].
Expr GridSample(Expr x, Expr grid, const ops::GridSampleAttrs& attrs);
// From [batch, channels, height, width] and [regions, 5] to [regions, channels, rows, columns].
Expr PoolRegions(Expr x, Expr regions, const SymInt& rows, const SymInt& columns,
                 const ops::RegionAttrs& attrs);

}  // namespace tallow::compiler
