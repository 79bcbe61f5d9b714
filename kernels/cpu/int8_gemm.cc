// Quantized convolutions and linear layers as matrix products, one for each group.
#include <cstring>
#include <numeric>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/int8_layer.h"
#include "kernels/cpu/tasks.h"

#ifndef TALLOW_SIMD_INT8_GEMM_SHARED
#define TALLOW_SIMD_INT8_GEMM_SHARED
namespace tallow::simd {

struct Int8Gemm {
  explicit Int8Gemm(const KernelContext& call)
      : layer(call),
        kernel(*FindQgemm(WeightType::kInt8)),
        width(kernel.tile.columns),
        steps(PaddedSteps(kernel, layer.depth)),
        // An odd number of cache lines, so that the rows do not compete for one set.
        stride(WholeLines(steps) | 16),
        group_filters(layer.filters / layer.attrs.groups),
        group_panels(DivideUp(group_filters, width)),
        header_bytes(Requantization::Bytes(width) + (kernel.minds_lowest ? 64 : 0)),
        panel_bytes(header_bytes + PanelBytes(kernel, steps * NumbersPerWord(kernel.kind))),
        blocking(kernel.tile,
                 GemmArgs::OfSizes(call.output().count() / layer.filters, group_filters, steps),
                 layer.attrs.groups >= 4 * int64_t{call.thread_count()} ? 1 : call.thread_count(),
                 true),
        scratch(WholeLines(blocking.most_rows() * (stride + width + 2))) {}

  // Whether the input's pixels are already the rows of words.
  bool ReadsInPlace(const KernelContext& call) const {
    const auto is_pointwise = [](const ops::WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    };
    return kernel.kind == DotKind::kByteQuads && layer.attrs.groups == 1 &&
           layer.depth == 4 * steps &&
           std::all_of(layer.window.axes, layer.window.axes + 3, is_pointwise) &&
           reinterpret_cast<uintptr_t>(call.input(0).data) % sizeof(int32_t) == 0;
  }

  ops::QuantizedLayer layer;
  const QgemmKernel& kernel;
  int64_t width;  // of a panel
  int64_t steps;
  int64_t stride;
  int64_t group_filters;
  int64_t group_panels;
  int64_t header_bytes;  // the Requantization, and maybe whether a weight is -128
  int64_t panel_bytes;
  Blocking blocking;
  int64_t scratch;  // in words, for each thread: the gathered rows, their sums, their params
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/int8_gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/gather-inl.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Copies the input under each pixel's window into a row.
template <typename T>
void GatherRows(const KernelContext& call, const Int8Gemm& gemm, int64_t group,
                Blocking::Extent block, int32_t* words) {
  const int64_t depth = call.input(1).shape.back();
  const Gatherer<int8_t, T> gatherer = {
      {call.input(0).as<int8_t>() + group * depth, call.input(0).shape.back()},
      depth,
      static_cast<T>(gemm.layer.attrs.input_zero_point),
      false};
  for (int64_t step = gemm.layer.depth / NumbersPerWord(gemm.kernel.kind); step < gemm.steps;
       ++step) {
    for (int64_t row = 0; row < block.rows; ++row) words[row * gemm.stride + step] = 0;
  }
  gatherer.Fill(gemm.layer.window, block.first_row, block.rows,
                {reinterpret_cast<T*>(words), gemm.stride * NumbersPerWord(gemm.kernel.kind)});
}

void MultiplyBlock(const KernelContext& call, const Int8Gemm& gemm, int64_t group,
                   Blocking::Extent block, int32_t* scratch) {
  const int64_t width = gemm.width;
  int32_t* sums = scratch + block.rows * gemm.stride;
  QgemmArgs product = {gemm.kernel, {scratch, gemm.stride}, block.rows, gemm.steps, nullptr,
                       nullptr};
  if (gemm.ReadsInPlace(call)) {
    product.a = {call.input(0).as<int32_t>() + block.first_row * gemm.steps, gemm.steps};
  } else {
    (gemm.kernel.kind == DotKind::kBytePairs
         ? GatherRows<int16_t>
         : GatherRows<int8_t>)(call, gemm, group, block, scratch);
  }
  if (gemm.kernel.weight_offset != 0) {
    auto* params = reinterpret_cast<QuantParams*>(sums + block.rows * width);
    gemm.kernel.find_starts(product, params);
    product.params = {params, 1};
  }
  const int64_t end = block.first_column + block.columns;
  const auto* header = static_cast<const uint8_t*>(call.packed) +
                       (group * gemm.group_panels + block.first_column / width) * gemm.panel_bytes;
  for (int64_t column = block.first_column; column < end;
       column += width, header += gemm.panel_bytes) {
    product.panel = header + gemm.header_bytes;
    product.next_panel = header + gemm.panel_bytes;
    if (gemm.kernel.minds_lowest)
      product.may_meet_lowest = header[Requantization::Bytes(width)] != 0;
    if (gemm.kernel.multiply_to_bytes != nullptr && call.output().type == DType::kInt8 &&
        column + width <= end) {
      const ops::QuantizedLayer& layer = gemm.layer;
      const int64_t at = block.first_row * layer.filters + group * gemm.group_filters + column;
      gemm.kernel.multiply_to_bytes(product, sums,
                                    {layer.attrs,
                                     Requantization::OfPanel(header, width),
                                     {call.output().as<int8_t>() + at, layer.filters},
                                     layer.residual != nullptr ? layer.residual + at : nullptr});
      continue;
    }
    product.wants_half = end - column <= width / 2;
    MultiplyPanel(product, sums);
    for (int64_t i = 0; i < std::min(width, end - column); i += kVectorPair) {
      WithPanelStore(call.output(), gemm.layer, Requantization::OfPanel(header, width).From(i),
                     group * gemm.group_filters + column + i, end - column - i,
                     [&](const auto& store) TALLOW_LAMBDA {
                       const int32_t* own = sums + i;
                       for (int64_t row = 0; row < block.rows; ++row, own += width) {
                         store(hn::LoadU(DI(), own), hn::LoadU(DI(), own + kLanes),
                               block.first_row + row);
                       }
                     });
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(MultiplyBlock);

bool Accepts(const KernelContext& call) {
  if (call.input(1).count() == 0 || ops::QuantizedLayer(call).depth > INT32_MAX) return false;
  call.ReserveScratch(call.thread_count() * Int8Gemm(call).scratch * sizeof(int32_t));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const Int8Gemm gemm(call);
  return Int8Layout(gemm.layer, gemm.layer.attrs.groups * gemm.group_panels * gemm.panel_bytes,
                    gemm.layer.attrs.groups);
}

void PackPanels(const KernelContext& call, void* packed) {
  const Int8Gemm gemm(call);
  const int64_t width = gemm.width;
  const int64_t depth = gemm.layer.depth;
  call.ParallelFor(gemm.layer.attrs.groups * gemm.group_panels, [&](int, int64_t panel) {
    const int64_t column = panel % gemm.group_panels * width;
    const int64_t first = panel / gemm.group_panels * gemm.group_filters + column;
    const int64_t filters = std::min(width, gemm.group_filters - column);
    uint8_t* header = static_cast<uint8_t*>(packed) + panel * gemm.panel_bytes;
    PackHeader(call, gemm.layer, first, filters, width, header);
    const int8_t* weights = call.input(1).as<int8_t>() + first * depth;
    if (gemm.kernel.minds_lowest) {
      std::fill(header + Requantization::Bytes(width), header + gemm.header_bytes,
                std::count(weights, weights + filters * depth, INT8_MIN) > 0 ? 1 : 0);
    }
    PackPanel(gemm.kernel, weights, filters, depth, gemm.steps * NumbersPerWord(gemm.kernel.kind),
              header + gemm.header_bytes);
  });
}

Status Run(const KernelContext& call) {
  const Int8Gemm gemm(call);
  const int64_t groups = gemm.layer.attrs.groups;
  call.ParallelFor(gemm.blocking.count() * groups, [&](int thread, int64_t index) {
    HWY_DYNAMIC_DISPATCH(MultiplyBlock)(call, gemm, index % groups,
                                        gemm.blocking.ExtentOf(index / groups),
                                        call.scratch<int32_t>() + thread * gemm.scratch);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantizedConvolution, &ops::kQuantizedLinear};

}  // namespace

void PackHeader(const KernelContext& call, const ops::QuantizedLayer& layer, int64_t first_filter,
                int64_t filters, int64_t width, uint8_t* header) {
  std::memset(header, 0, Requantization::Bytes(width));
  for (int64_t i = 0; i < filters; ++i) {
    const int8_t* weights = call.input(1).as<int8_t>() + (first_filter + i) * layer.depth;
    const int64_t sum = std::accumulate(weights, weights + layer.depth, int64_t{0});
    const int64_t bias = layer.Parameter(ops::QuantizedLayer::kBias, first_filter + i);
    reinterpret_cast<int32_t*>(header)[i] =
        static_cast<int32_t>(bias - sum * layer.attrs.input_zero_point);
    reinterpret_cast<float*>(header)[width + i] = layer.Scale(first_filter + i);
  }
}

const FastKernel kInt8Gemm = {"int8 gemm", kOperators, Accepts,          Run,
                              Layout,      PackPanels, kInt8LayerResults};

}  // namespace tallow::simd
#endif
