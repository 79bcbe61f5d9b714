// Builders that interpolate.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// Along the axis of the attributes. Every mode is separable, so an image is resized axis by axis.
Expr Resize(Expr x, const SymInt& size, const ops::ResizeAttrs<SymInt>& attrs);
// Of [batch, channels, spatial...], at the points of [batch, spatial..., coordinates].
Expr GridSample(Expr x, Expr grid, const ops::GridSampleAttrs& attrs);

}  // namespace tallow::compiler
