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

// Samples [images, height, width, channels] at points [images, count], with zeros around it. Unlike
// a grid sample it takes whole pixels, which scaling to [-1, 1] would round.
Expr SamplePixels(Expr images, Expr rows, Expr columns, Expr weights = {});
// The grid for GridSample that [batch, coordinates, coordinates + 1] makes of these sizes.
Expr AffineGrid(Expr theta, const Dims& points, bool aligns_corners);

// The ways to resize that ONNX and LiteRT have.
struct Sampling {
  enum Filter : uint8_t { kNearest, kLinear, kCubic };
  // Where element i of the output lies in the input.
  enum Grid : uint8_t {
    kHalfPixel,         // (i + 0.5) / scale - 0.5
    kHalfPixelOrStart,  // the same, but 0 for a single element
    kCentred,           // the same, and shifted to the middle if the size was rounded
    kCentres,           // (i + 0.5) / scale
    kAsymmetric,        // i / scale
    kCorners,           // evenly from `first` to `last`
  };
  enum Rounding : uint8_t { kHalfDown, kHalfUp, kDown, kUp };

  Filter filter = kNearest;
  Grid grid = kHalfPixel;
  Rounding rounding = kHalfDown;
  std::optional<double> scale = {};  // by default, the ratio of the sizes
  Expr varying_scale = {};           // in its place, a float32 scalar that the run computes
  double cubic_slope = -0.75;
  bool excludes_outside = false;
  bool antialiases = false;
  bool multiplies = false;  // by the inverse of the scale, which rounds otherwise
  // As shares of the input. Beyond its ends, `outside` is taken.
  struct Crop {
    double first;
    double last;
    double outside;
  };
  std::optional<Crop> crop = {};
};
// Whether the resize kernel does it. Otherwise it gathers, which is quick only for long rows.
bool HasResizeKernel(const SymInt& input, const SymInt& size, const Sampling& sampling);
Expr Resample(Expr x, int axis, const SymInt& size, const Sampling& sampling);

}  // namespace tallow::compiler
