#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler {

Expr Resize(Expr x, const SymInt& size, const ops::ResizeAttrs<SymInt>& attrs) {
  return x.builder().Emit(ops::kResize, {x}, x.type(), WithSize(x.shape(), attrs.axis, size),
                          attrs);
}

Expr GridSample(Expr x, Expr grid, const ops::GridSampleAttrs& attrs) {
  Dims shape = {x.size(0), x.size(1)};
  for (int axis = 1; axis < grid.rank() - 1; ++axis) shape.push_back(grid.size(axis));
  return x.builder().Emit(ops::kGridSample, {x, grid}, x.type(), shape, attrs);
}

}  // namespace tallow::compiler
