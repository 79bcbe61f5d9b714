// Linear layers with int8 or 4-bit weights. All rows are rounded first, and then multiplied.
#include "kernels/portable/dynamic_linear.h"

#include <numeric>

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/qgemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

#ifndef TALLOW_SIMD_DYNAMIC_LINEAR_SHARED
#define TALLOW_SIMD_DYNAMIC_LINEAR_SHARED
namespace tallow::simd {

struct DynamicGemm {
  explicit DynamicGemm(const KernelContext& call)
      : layer(call),
        kernel(*FindQgemm(layer.has_nibbles ? WeightType::kInt4 : WeightType::kInt8, true)),
        width(kernel.tile.columns),
        groups(layer.groups()),
        depth(groups * layer.group()),
        stride(WholeLines(depth / NumbersPerWord(kernel.kind)) | 16),
        header_bytes(layer.has_nibbles ? 0 : 2 * width * int64_t{sizeof(float)}),
        panel_bytes(header_bytes + PanelBytes(kernel, depth)),
        blocking(kernel.tile, GemmArgs::OfSizes(layer.rows, layer.filters, depth / 2),
                 call.thread_count(), false),
        params_start(layer.rows * stride),
        sums_start(params_start + WholeLines(layer.rows * groups * 2)),
        sums_each(WholeLines(blocking.most_rows() * width)) {}

  ops::DynamicLinear layer;
  const QgemmKernel& kernel;
  int64_t width;  // of a panel
  int64_t groups;
  int64_t depth;  // whole groups
  int64_t stride;
  // Each filter's scale, and then the sum of its weights. Nibbles have their scales among them.
  int64_t header_bytes;
  int64_t panel_bytes;
  Blocking blocking;
  // In the scratch, in words. The rounded rows come first.
  int64_t params_start;
  int64_t sums_start;
  int64_t sums_each;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dynamic_linear.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// A level of a TensorRounding is stored less this, to fit an int8.
constexpr float kMiddleLevel = 128;

ops::TensorRounding RoundingOf(const KernelContext& call, ops::RoundToRangeAttrs attrs) {
  const float* input = call.input(0).as<float>();
  V least = hn::Zero(D());
  V most = least;
  V nothing = least;  // or NaN, unless all are finite
  ForEachVector(call.input(0).count(), [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const V x = lanes.Load(input + i);
    least = hn::Min(least, x);
    most = hn::Max(most, x);
    nothing = hn::Add(nothing, hn::Sub(x, x));
  });
  return {hn::ReduceMin(D(), least), hn::ReduceMax(D(), most) + hn::ReduceSum(D(), nothing), attrs};
}

// What the sums of a group start at, given the sums of its numbers lane by lane.
template <DotKind kKind>
HWY_INLINE int32_t StartOf(VI sums, int32_t offset) {
  if (offset == 0) return 0;
  if constexpr (kKind != DotKind::kNibblePairs) return -offset * hn::ReduceSum(DI(), sums);
  // The first two numbers of each quad go to the low int16, and the others to the high one.
  const auto is_high = hn::TestBit(hn::Iota(DI(), 0), hn::Set(DI(), 2));
  const int32_t both =
      -offset * hn::ReduceSum(DI(), hn::IfThenElse(is_high, hn::ShiftLeft<16>(sums), sums));
  return both + (both & 0x8000) * 2;  // a negative low half has borrowed from the high one
}

template <DotKind kKind>
HWY_INLINE QuantParams RoundGroup(const float* input, const ops::TensorRounding* whole,
                                  int32_t offset, int32_t* words) {
  constexpr int kVectors =
      (WeightTypeOf(kKind) == WeightType::kInt4 ? ops::DynamicLinear::kNibbleGroup
                                                : ops::DynamicLinear::kByteGroup) /
      kLanes;
  V x[kVectors];
  Unrolled<kVectors>([&](int i) TALLOW_LAMBDA { x[i] = WholeVector::Load(input + i * kLanes); });
  V scale;
  if (whole != nullptr) {
    scale = Splat(whole->scale);
    Unrolled<kVectors>([&](int i) TALLOW_LAMBDA {
      const V steps = hn::Round(hn::Mul(x[i], Splat(whole->factor)));
      x[i] = Clamped(hn::Add(steps, Splat(whole->zero_point - kMiddleLevel)), -kMiddleLevel,
                     whole->span - kMiddleLevel);
    });
  } else {
    // As integers, NaN and infinity are the largest magnitudes.
    VI bits = hn::Zero(DI());
    Unrolled<kVectors>(
        [&](int i) TALLOW_LAMBDA { bits = hn::Max(bits, hn::BitCast(DI(), hn::Abs(x[i]))); });
    const V largest = hn::BitCast(D(), hn::MaxOfLanes(DI(), bits));
    const V factor = hn::Div(Splat(INT8_MAX), hn::Max(largest, Splat(1e-30F)));
    scale = hn::Add(hn::Div(largest, Splat(INT8_MAX)), hn::Sub(largest, largest));
    Unrolled<kVectors>([&](int i) TALLOW_LAMBDA { x[i] = hn::Mul(x[i], factor); });
  }
  VI sums = hn::Zero(DI());
  Unrolled<kVectors / 2>([&](int i) TALLOW_LAMBDA {
    const auto shorts = hn::OrderedDemote2To(DS(), Nearest(x[2 * i]), Nearest(x[2 * i + 1]));
    sums = hn::Add(sums, hn::Add(Nearest(x[2 * i]), Nearest(x[2 * i + 1])));
    if constexpr (NumbersPerWord(kKind) == 2) {
      hn::StoreU(shorts, DS(), reinterpret_cast<int16_t*>(words) + 2 * i * kLanes);
    } else {
      const hn::Rebind<int8_t, DS> bytes;
      hn::StoreU(hn::DemoteTo(bytes, shorts), bytes,
                 reinterpret_cast<int8_t*>(words) + 2 * i * kLanes);
    }
  });
  const float first = hn::GetLane(scale);
  return {std::isnan(first) ? 0 : StartOf<kKind>(sums, offset), first};
}

template <DotKind kKind>
void RoundRowsAs(const KernelContext& call, const DynamicGemm& gemm,
                 const ops::TensorRounding* whole, Share rows) {
  const int64_t size = gemm.layer.group();
  for (int64_t row = rows.first; row < rows.end(); ++row) {
    const float* input = call.input(0).as<float>() + row * gemm.layer.depth;
    int32_t* words = call.scratch<int32_t>() + row * gemm.stride;
    auto* params = reinterpret_cast<QuantParams*>(call.scratch<int32_t>() + gemm.params_start) +
                   row * gemm.groups;
    for (int64_t k = 0; k < gemm.depth; k += size) {
      float padded[ops::DynamicLinear::kByteGroup];
      const int64_t count = gemm.layer.depth - k;
      if (count < size) std::fill(std::copy_n(input + k, count, padded), std::end(padded), 0.0F);
      *params++ = RoundGroup<kKind>(count < size ? padded : input + k, whole,
                                    gemm.kernel.weight_offset, words + k / NumbersPerWord(kKind));
    }
  }
}

void RoundRows(const KernelContext& call, const DynamicGemm& gemm, const ops::TensorRounding* whole,
               Share rows) {
  switch (gemm.kernel.kind) {
    case DotKind::kBytePairs:
      return RoundRowsAs<DotKind::kBytePairs>(call, gemm, whole, rows);
    case DotKind::kByteQuads:
      return RoundRowsAs<DotKind::kByteQuads>(call, gemm, whole, rows);
    case DotKind::kNibblePairs:
      return RoundRowsAs<DotKind::kNibblePairs>(call, gemm, whole, rows);
    default:
      return RoundRowsAs<DotKind::kNibbleQuads>(call, gemm, whole, rows);
  }
}

// Of a product's block of one panel: c = clamp(sums * scales + bias + addend)
void FinishPanel(const GemmArgs& shared, Rows<const float> sums, const float* scales, float shift) {
  const GemmArgs p = shared;  // the stores below could otherwise change it
  ForEachVector(p.columns, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const V scale = scales != nullptr ? WholeVector::Load(scales + i) : Splat(1);
    V bias = p.bias != nullptr ? lanes.Load(p.bias + i) : hn::Zero(D());
    if (shift != 0)
      bias = hn::MulAdd(hn::Mul(WholeVector::Load(scales + sums.stride + i), scale), Splat(shift),
                        bias);
    for (int64_t row = 0; row < p.rows; ++row) {
      V sum = hn::MulAdd(WholeVector::Load(sums.data + row * sums.stride + i), scale, bias);
      if (p.addend.data != nullptr)
        sum = hn::Add(sum, lanes.Load(p.addend.data + row * p.addend.stride + i));
      lanes.Store(Clamped(sum, p.min, p.max), p.c.data + row * p.c.stride + i);
    }
  });
}

float ShiftOf(const ops::TensorRounding& whole) {
  return (kMiddleLevel - whole.zero_point) * whole.scale;
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <optional>

namespace tallow::simd {
namespace {

using Layer = ops::DynamicLinear;

HWY_EXPORT(RoundingOf);
HWY_EXPORT(RoundRows);
HWY_EXPORT(FinishPanel);
HWY_EXPORT(ShiftOf);

bool Accepts(const KernelContext& call) {
  if (call.input(1).count() == 0) return false;
  const DynamicGemm gemm(call);
  call.ReserveScratch((gemm.sums_start + call.thread_count() * gemm.sums_each) * sizeof(int32_t));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const DynamicGemm gemm(call);
  return {static_cast<uint64_t>(DivideUp(gemm.layer.filters, gemm.width) * gemm.panel_bytes), 0, 2,
          true};
}

void PackNibbles(const KernelContext& call, const DynamicGemm& gemm, int64_t first_filter,
                 int64_t filters, uint8_t* panel) {
  PackPanel(gemm.kernel, gemm.depth, panel,
            [&](int64_t column, int64_t first, int64_t count, PanelRun& run) {
              if (column >= filters) return;
              const int64_t start = (first_filter + column) * gemm.depth + first;
              const uint8_t* pairs = call.input(Layer::kWeight).as<uint8_t>() + start / 2;
              for (int64_t i = 0; i < count; ++i)
                run.weights[i] = static_cast<int16_t>((pairs[i / 2] >> (i % 2 * 4) & 15) - 8);
              std::copy_n(call.input(Layer::kScales).as<uint16_t>() + start / Layer::kNibbleGroup,
                          count / Layer::kNibbleGroup, run.scales);
            });
}

void PackPanels(const KernelContext& call, void* packed) {
  const DynamicGemm gemm(call);
  const int64_t width = gemm.width;
  const int64_t depth = gemm.layer.depth;
  call.ParallelFor(DivideUp(gemm.layer.filters, width), [&](int, int64_t index) {
    const int64_t first = index * width;
    const int64_t filters = std::min(width, gemm.layer.filters - first);
    uint8_t* panel = static_cast<uint8_t*>(packed) + index * gemm.panel_bytes;
    if (gemm.layer.has_nibbles) return PackNibbles(call, gemm, first, filters, panel);
    const int8_t* weights = call.input(Layer::kWeight).as<int8_t>() + first * depth;
    auto* header = reinterpret_cast<float*>(panel);
    std::fill_n(header, 2 * width, 0.0F);
    std::copy_n(call.input(Layer::kScales).as<float>() + first, filters, header);
    for (int64_t i = 0; i < filters; ++i) {
      header[width + i] = static_cast<float>(
          std::accumulate(weights + i * depth, weights + (i + 1) * depth, int64_t{0}));
    }
    PackPanel(gemm.kernel, weights, filters, depth, gemm.depth, panel + gemm.header_bytes);
  });
}

GemmArgs ResultOf(const KernelContext& call, const Layer& layer) {
  GemmArgs result = GemmArgs::OfSizes(layer.rows, layer.filters, 0);
  result.c = {call.output().as<float>(), layer.filters};
  result.bias = call.input(Layer::kBias).as<float>();
  if (call.input_count() > Layer::kAddend)
    result.addend = {call.input(Layer::kAddend).as<float>(), layer.filters};
  result.SetEpilogue(layer.epilogue);
  return result;
}

Status Run(const KernelContext& call) {
  const DynamicGemm gemm(call);
  const Layer& layer = gemm.layer;
  std::optional<ops::TensorRounding> whole;
  if (layer.rounding.span != 0) whole = HWY_DYNAMIC_DISPATCH(RoundingOf)(call, layer.rounding);
  InShares(call, layer.rows, layer.depth, [&](int, Share rows) {
    HWY_DYNAMIC_DISPATCH(RoundRows)(call, gemm, whole ? &*whole : nullptr, rows);
  });

  const float shift = whole ? HWY_DYNAMIC_DISPATCH(ShiftOf)(*whole) : 0;
  const GemmArgs result = ResultOf(call, layer);
  const int64_t width = gemm.width;
  const Rows<const int32_t> words = {call.scratch<int32_t>(), gemm.stride};
  const Rows<const QuantParams> params = {
      reinterpret_cast<const QuantParams*>(words.data + gemm.params_start), gemm.groups};
  call.ParallelFor(gemm.blocking.count(), [&](int thread, int64_t index) {
    const auto [first_row, rows, first, columns] = gemm.blocking.ExtentOf(index);
    float* sums = call.scratch<float>() + gemm.sums_start + thread * gemm.sums_each;
    const uint8_t* panel =
        static_cast<const uint8_t*>(call.packed) + first / width * gemm.panel_bytes;
    for (int64_t column = first; column < first + columns;
         column += width, panel += gemm.panel_bytes) {
      MultiplyGroups({gemm.kernel, words.At(first_row, 0), rows,
                      layer.group() / NumbersPerWord(gemm.kernel.kind), panel + gemm.header_bytes,
                      panel + gemm.panel_bytes, params.At(first_row, 0), whole.has_value()},
                     gemm.groups, sums);
      const GemmArgs block =
          result.Block(first_row, rows, column, std::min(width, first + columns - column));
      HWY_DYNAMIC_DISPATCH(FinishPanel)(
          block, {sums, width}, layer.has_nibbles ? nullptr : reinterpret_cast<const float*>(panel),
          shift);
    }
    Activate(result.activation, result.c.At(first_row, first).data, layer.filters, rows, columns);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kDynamicLinear};

}  // namespace

void FinishSums(const GemmArgs& block, Rows<const float> sums, const float* scales) {
  HWY_DYNAMIC_DISPATCH(FinishPanel)(block, sums, scales, 0);
}

const FastKernel kDynamicLinear = {"dynamic gemm", kOperators, Accepts, Run, Layout, PackPanels};

}  // namespace tallow::simd
#endif
