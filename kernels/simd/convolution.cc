// Any convolution as matrix products, one for each group. The input under each window is gathered
// into a row, for one block of pixels at a time.
#include "kernels/simd/convolution.h"

#include "kernels/simd/fast_kernels.h"
#include "kernels/simd/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/convolution.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// The rows of a first layer are so short that a loop within each would be most of the work.
HWY_INLINE void CopyRows(Rows<const float> from, int64_t rows, int64_t count, Rows<float> to) {
  if (count < kLanes || count > 3 * kLanes) {
    for (; rows > 0; --rows, from.data += from.stride, to.data += to.stride) {
      if (count >= kLanes) {
        CopyFloats(from.data, count, to.data);
      } else {
        const PartVector part = {static_cast<size_t>(count)};
        part.Store(part.Load(from.data), to.data);
      }
    }
    return;
  }
  const int64_t last = count - kLanes;
  for (; rows > 0; --rows, from.data += from.stride, to.data += to.stride) {
    WholeVector::Store(WholeVector::Load(from.data), to.data);
    if (last > kLanes) WholeVector::Store(WholeVector::Load(from.data + kLanes), to.data + kLanes);
    WholeVector::Store(WholeVector::Load(from.data + last), to.data + last);
  }
}

// The windows of `pixels` neighbours on one line of the output, for one line of the kernel.
HWY_INLINE void GatherLine(const ops::WindowAxis axis, bool transposed, const float* line,
                           int64_t channels, int64_t depth, int64_t first, int64_t pixels,
                           Rows<float> rows) {
  const bool is_contiguous = !transposed && axis.dilation == 1 && depth == channels;
  for (int64_t x = first; x < first + pixels; ++x, rows.data += rows.stride) {
    const int64_t start = x * axis.stride - axis.before;
    if (is_contiguous && line != nullptr && start >= 0 && start + axis.kernel <= axis.input) {
      const int64_t inside =
          std::min((axis.input - axis.kernel - start) / axis.stride + 1, first + pixels - x);
      CopyRows({line + start * channels, axis.stride * channels}, inside, axis.kernel * depth,
               rows);
      x += inside - 1;
      rows = rows.At(inside - 1, 0);
      continue;
    }
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t source = line != nullptr ? axis.Source(transposed, x, tap) : -1;
      if (source >= 0) {
        CopyFloats(line + source * channels, depth, rows.data + tap * depth);
      } else {
        std::fill_n(rows.data + tap * depth, depth, 0.0F);
      }
    }
  }
}

void GatherWindows(const Tensor& input, const ops::Window& window, bool transposed, Channels group,
                   int64_t pixel, int64_t count, Rows<float> rows) {
  const auto& [z_axis, y_axis, x_axis] = window.axes;
  const int64_t channels = input.shape.back();
  const int64_t depth = group.count;
  for (const int64_t end = pixel + count; pixel < end;) {
    int64_t position[3];
    const int64_t image = window.Locate(pixel, position);
    const int64_t pixels = std::min(end - pixel, x_axis.output - position[2]);
    for (int64_t k = 0; k < z_axis.kernel; ++k) {
      const int64_t z = z_axis.Source(transposed, position[0], k);
      for (int64_t j = 0; j < y_axis.kernel; ++j) {
        const int64_t y = y_axis.Source(transposed, position[1], j);
        const int64_t start = ((image * z_axis.input + z) * y_axis.input + y) * x_axis.input;
        const float* line =
            z < 0 || y < 0 ? nullptr : input.as<float>() + start * channels + group.first;
        GatherLine(x_axis, transposed, line, channels, depth, position[2], pixels,
                   rows.At(0, (k * y_axis.kernel + j) * x_axis.kernel * depth));
      }
    }
    pixel += pixels;
    rows = rows.At(pixels, 0);
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(GatherWindows);

Unpacked FirstGroup(const Call& call) {
  const Tensor& weight = call.input(1);
  const int64_t depth = weight.shape.Count(1, weight.rank());
  return {weight.as<float>(), depth, weight.shape[0] / call.integer(0), 1, depth};
}

Blocking BlockingOf(const Call& call, const ops::Window& window) {
  Product group = Product::OfLayer(call);
  group.columns /= call.integer(0);
  const bool has_enough_groups = call.integer(0) >= 4 * int64_t{call.thread_count()};
  return {group, has_enough_groups ? 1 : call.thread_count(), !IsPointwise(window)};
}

bool Accepts(const Call& call) {
  if (call.input(1).count() == 0) return false;
  if (const ops::Window window(call); !IsPointwise(window)) {
    const auto bytes = static_cast<uint64_t>(FirstGroup(call).depth) * sizeof(float);
    if (bytes > UINT32_MAX) return false;
    call.ReserveScratch(call.thread_count() * BlockingOf(call, window).most_rows() * bytes);
  }
  return true;
}

PackedLayout Layout(const Call& call) {
  return {call.integer(0) * FirstGroup(call).packed_count() * kFloatBytes, call.integer(0)};
}

void PackGroups(const Call& call, void* packed) {
  Unpacked matrix = FirstGroup(call);
  for (int64_t group = 0; group < call.integer(0); ++group) {
    Pack(call, matrix, static_cast<float*>(packed) + group * matrix.packed_count());
    matrix.data += matrix.depth * matrix.columns;
  }
}

Status Run(const Call& call) {
  const ops::Window window(call);
  const Blocking blocking = BlockingOf(call, window);
  const Product layer = Product::OfLayer(call);
  const Unpacked weight = FirstGroup(call);
  const int64_t packed_count = weight.packed_count();
  const int64_t groups = call.integer(0);
  const bool gathers = !IsPointwise(window);
  call.ParallelFor(blocking.count() * groups, [&](int thread, int64_t index) {
    const int64_t group = index % groups;
    Product product = layer.Block(0, layer.rows, group * weight.columns, weight.columns);
    product.b = layer.b + group * packed_count;
    if (!gathers)
      product.a = {call.input(0).as<float>() + group * weight.depth, groups * weight.depth};
    int64_t first_row = 0;
    Product block = blocking.Block(product, index / groups, &first_row);
    if (gathers) {
      float* rows = call.scratch<float>() + thread * blocking.most_rows() * weight.depth;
      const int64_t depth = call.input(1).shape.back();
      Gather(call.input(0), window, call.op == &ops::kTransposedConvolution, {group * depth, depth},
             first_row, block.rows, {rows, weight.depth});
      block.a = {rows, weight.depth};
    }
    Multiply(block);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kConvolution, &ops::kFusedConvolution,
                                          &ops::kTransposedConvolution};

}  // namespace

bool IsPointwise(const ops::Window& window) {
  return std::all_of(window.axes, window.axes + 3, [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
  });
}

void Gather(const Tensor& input, const ops::Window& window, bool transposed, Channels channels,
            int64_t pixel, int64_t count, Rows<float> rows) {
  HWY_DYNAMIC_DISPATCH(GatherWindows)(input, window, transposed, channels, pixel, count, rows);
}

const FastKernel kConvolution = {"convolution gemm", kOperators, Accepts, Run, Layout, PackGroups};

}  // namespace tallow::simd
#endif
