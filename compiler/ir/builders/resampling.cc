#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler {

Expr Resize(Expr x, const SymInt& size, const ops::ResizeAttrs<SymInt>& attrs) {
  if (x.type() != ComputeType(x.type()) || !IsFloat(x.type())) {
    if (attrs.interpolation != ops::kNearest && attrs.interpolation != ops::kNearestExact)
      return Resize(Cast(x, DType::kFloat32), size, attrs);
    // Resizing the positions finds the elements, which need not be converted.
    ops::ResizeAttrs<SymInt> along = attrs;
    along.axis = 0;
    const Expr positions = Cast(x.builder().Iota(x.size(attrs.axis)), DType::kFloat32);
    return Index(x, {Resize(positions, size, along)}, attrs.axis);
  }
  return x.builder().Emit(ops::kResize, {x}, x.type(), WithSize(x.shape(), attrs.axis, size),
                          attrs);
}

Expr ResizeBytes(Expr x, const SymInt& size, const ops::ResizeAttrs<SymInt>& attrs) {
  return x.builder().Emit(ops::kResizeBytes, {x}, x.type(), WithSize(x.shape(), attrs.axis, size),
                          attrs);
}

Expr PoolRegions(Expr x, Expr regions, const SymInt& rows, const SymInt& columns,
                 const ops::RegionAttrs& attrs) {
  Expr images = Permute(x, {0, 2, 3, 1});
  const SymInt channels = x.size(1) / (attrs.is_position_sensitive ? rows * columns : 1);
  if (attrs.is_position_sensitive) {
    const Expr split = Reshape(images, {Count(images.shape(), 0, 3), channels, rows * columns});
    images = Reshape(Transpose(split, 1, 2), images.shape());
  }
  return Permute(x.builder().Emit(ops::kPoolRegions, {images, regions}, x.type(),
                                  {regions.size(0), rows, columns, channels}, attrs),
                 {0, 3, 1, 2});
}

Expr GridSample(Expr x, Expr grid, const ops::GridSampleAttrs& attrs) {
  Dims shape = {x.size(0), x.size(1)};
  for (int axis = 1; axis < grid.rank() - 1; ++axis) shape.push_back(grid.size(axis));
  return x.builder().Emit(ops::kGridSample, {x, grid}, x.type(), shape, attrs);
}

}  // namespace tallow::compiler
