#include "compiler/ir/builders/resampling.h"

#include <cmath>

#include "compiler/ir/builders/movement.h"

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

Expr SamplePixels(Expr images, Expr rows, Expr columns, Expr weights) {
  const SymInt& height = images.size(1);
  const SymInt& width = images.size(2);
  const Expr padded = Pad(images, {0, 0, 1, 2, 1, 2, 0, 0}, Like(images, 0));
  const auto split = [](Expr at, const SymInt& size) {
    const Expr within = Where((at > -1) & (at < size), at, Like(at, -1));
    const Expr whole = Apply(ops::kFloor, within);
    return std::pair{Cast(whole, DType::kInt64) + 1, within - whole};
  };
  const auto [top, down] = split(rows, height);
  const auto [left, across] = split(columns, width);
  const Expr image = Unsqueeze(images.builder().Iota(images.size(0)), 1);
  const Expr corner = (image * (height + 3) + top) * (width + 3) + left;
  const Expr pixels = Reshape(padded, {Count(padded.shape(), 0, 3), images.size(3)});
  Expr sum;
  for (int i = 0; i < 4; ++i) {
    const Expr vertical = i < 2 ? 1 - down : down;
    Expr share = vertical * (i % 2 == 0 ? 1 - across : across);
    if (weights) share = share * weights;
    const Expr term =
        Index(pixels, {corner + ((width + 3) * (i / 2) + i % 2)}, 0) * Unsqueeze(share, 2);
    sum = sum ? sum + term : term;
  }
  return sum;
}

Expr AffineGrid(Expr theta, const Dims& points, bool aligns_corners) {
  const int rank = static_cast<int>(points.size());
  List<Expr> columns;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const SymInt& size = points[axis];
    const Expr centred = Cast(theta.builder().Iota(size) * 2 - (size - 1), theta.type());
    const Expr steps = centred / (aligns_corners ? Max(size - 1, 1) : size);
    columns.push_back(Reshape(Expand(AlongAxis(steps, axis, rank), points), {Count(points), 1}));
  }
  columns.push_back(Full(theta.builder(), {Count(points), 1}, 1, theta.type()));
  Dims shape = points;
  shape.insert(shape.begin(), theta.size(0));
  shape.emplace_back(rank);
  return Reshape(Matmul(Concat(columns, 1), theta, true), shape);
}

namespace {

// Whether the nearest elements are each of the input's, a whole number of times.
bool Repeats(const SymInt& input, const SymInt& size, const Sampling& sampling) {
  const SymInt times = input.hint() > 0 ? size.hint() / input.hint() : 0;
  if (times * input != size || times == 0 ||
      (sampling.scale && *sampling.scale != static_cast<double>(times.constant())))
    return false;
  if (sampling.grid == Sampling::kCorners) return false;
  if (sampling.grid == Sampling::kAsymmetric || sampling.grid == Sampling::kCentres)
    return sampling.rounding == Sampling::kDown;
  return sampling.rounding <= Sampling::kHalfUp;
}

// In float32, as those runtimes compute them: that decides the ties.
Expr Positions(Builder& builder, const SymInt& input, const SymInt& size,
               const Sampling& sampling) {
  const Expr i = Cast(builder.Iota(size), DType::kFloat32);
  const Expr scale = sampling.varying_scale ? sampling.varying_scale
                     : sampling.scale       ? Like(i, *sampling.scale)
                                            : Like(i, size) / input;
  if (sampling.crop) {
    const auto [first, last, outside] = *sampling.crop;
    const Expr steps = (i + Like(i, IsEqual(size, 1)) / 2) * (last - first);
    return steps * (input - 1) / Max(size - 1, 1) + Like(i, first) * (input - 1);
  }
  if (sampling.multiplies && sampling.grid == Sampling::kCorners)
    return i * (Like(i, input - 1) / Max(size - 1, 1));
  if (sampling.multiplies && sampling.grid >= Sampling::kCentres)
    return (sampling.grid == Sampling::kCentres ? i + 0.5 : i) * (Like(i, input) / size);
  switch (sampling.grid) {
    case Sampling::kCorners:
      return i * (input - 1) / Max(size - 1, 1);
    case Sampling::kAsymmetric:
      return i / scale;
    case Sampling::kCentres:
      return (i + 0.5) / scale;
    case Sampling::kCentred:
      return (input - size / scale) / 2 + (i + 0.5) / scale - 0.5;
    case Sampling::kHalfPixelOrStart:
      return ((i + 0.5) / scale - 0.5) * IsLess(1, size);
    default:
      return (i + 0.5) / scale - 0.5;
  }
}

Expr FilterWeight(Expr distance, const Sampling& sampling) {
  const Expr d = Apply(ops::kAbs, distance);
  if (sampling.filter == Sampling::kLinear) return Clamp(1 - d, 0, 1);
  const double a = sampling.cubic_slope;
  const Expr far = Where(d < 2, (((d - 5) * d + 8) * d - 4) * a, Like(d, 0));
  return Where(d <= 1, (d * (a + 2) - (a + 3)) * d * d + 1, far);
}

Expr Interpolate(Expr x, int axis, Expr positions, const Sampling& sampling) {
  const SymInt& input = x.size(axis);
  const auto pick = [&](Expr places) {
    return Index(x, {Apply(ops::kMinimum, Clamp(places, 0, HUGE_VAL), Like(places, input - 1))},
                 axis);
  };
  if (sampling.filter == Sampling::kNearest) {
    const double shifts[] = {-0.5, 0.5, 0, 0};
    const bool goes_up =
        sampling.rounding == Sampling::kHalfDown || sampling.rounding == Sampling::kUp;
    return pick(Apply(goes_up ? ops::kCeil : ops::kFloor, positions + shifts[sampling.rounding]));
  }
  double squeeze = 1;
  if (sampling.antialiases) {
    if (sampling.varying_scale) Unsupported("with antialiasing, its scales must be constants");
    squeeze = sampling.scale ? *sampling.scale
                             : static_cast<double>(FixedValue(positions.size(0))) /
                                   static_cast<double>(FixedValue(input));
    squeeze = std::min(squeeze, 1.0);
    if (!(squeeze >= 1.0 / 128)) Unsupported("it shrinks by more than 128, with antialiasing");
  }
  const auto reach = static_cast<int64_t>(std::ceil(static_cast<int>(sampling.filter) / squeeze));
  const Expr offsets = Cast(x.builder().Iota(2 * reach) + SymInt(1 - reach), positions.type());
  const Expr places = Unsqueeze(offsets, 1) + Apply(ops::kFloor, positions);
  Expr weights = FilterWeight((places - positions) * squeeze, sampling);
  if (sampling.excludes_outside)
    weights = Where((places >= 0) & (places < input), weights, Like(weights, 0));
  if (sampling.excludes_outside || squeeze < 1) weights = weights / Reduce(ops::kSum, weights, {0});
  Expr sum;
  for (int64_t tap = 0; tap < 2 * reach; ++tap) {
    const Expr term = pick(Select(places, 0, tap)) *
                      AlongAxis(Cast(Select(weights, 0, tap), x.type()), axis, x.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
}

}  // namespace

bool HasResizeKernel(const SymInt& input, const SymInt& size, const Sampling& sampling) {
  if (sampling.crop || sampling.varying_scale) return false;
  if (sampling.filter == Sampling::kNearest) return Repeats(input, size, sampling);
  if (sampling.antialiases || (sampling.filter == Sampling::kCubic &&
                               (sampling.cubic_slope != -0.75 || sampling.excludes_outside)))
    return false;
  if (sampling.grid == Sampling::kCorners) return true;
  // The kernel copies an axis that keeps its size, whatever the scale.
  const bool may_keep_size =
      sampling.scale > 1.0 && sampling.scale < 2.0 && IsEqual(size, input) != 0;
  return !may_keep_size && (sampling.grid == Sampling::kHalfPixel ||
                            (sampling.grid == Sampling::kHalfPixelOrStart && size != 1));
}

Expr Resample(Expr x, int axis, const SymInt& size, const Sampling& sampling) {
  const SymInt input = x.size(axis);
  const bool is_nearest = sampling.filter == Sampling::kNearest;
  if (size == input && sampling.scale.value_or(1) == 1 && !sampling.varying_scale &&
      (!sampling.crop || (sampling.crop->first == 0 && sampling.crop->last == 1)))
    return x;
  if (!is_nearest && !IsFloat(x.type())) x = Cast(x, DType::kFloat32);
  if (HasResizeKernel(input, size, sampling)) {
    if (is_nearest) return Resize(x, size, {axis, ops::kNearestExact, false, 0});
    if (sampling.grid == Sampling::kHalfPixelOrStart)
      x.builder().Guard(Max(IsLess(1, size), IsEqual(input, 1)), Text(size, " > 1, to resize to"));
    return Resize(x, size,
                  {axis,
                   sampling.filter == Sampling::kLinear ? ops::kBilinear : ops::kBicubic,
                   sampling.grid == Sampling::kCorners,
                   {},
                   sampling.scale});
  }
  const Expr positions = Positions(x.builder(), input, size, sampling);
  const Expr result = Interpolate(x, axis, positions, sampling);
  if (!sampling.crop) return result;
  return Where(AlongAxis((positions >= 0) & (positions <= input - 1), axis, x.rank()), result,
               Like(x, sampling.crop->outside));
}

}  // namespace tallow::compiler
