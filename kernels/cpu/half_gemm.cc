// Layers with bfloat16 weights, on CPUs that multiply those. Their inputs are rounded to bfloat16
// too, and the sums are float32.
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/qgemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/half_gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void RoundRow(const float* from, int64_t count, int64_t steps, int32_t* words) {
  for (int64_t step = count / 2; step < steps; ++step) words[step] = 0;
  const hn::Rebind<hwy::bfloat16_t, D> halves;
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    hn::StoreU(hn::DemoteTo(halves, lanes.Load(from + i)), halves,
               reinterpret_cast<hwy::bfloat16_t*>(words) + i);
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(RoundRow);

// Windows are gathered as floats this many at a time, and then rounded.
constexpr int64_t kGatheredRows = 6;

struct HalfGemm {
  explicit HalfGemm(const KernelContext& call)
      : layer(GemmArgs::OfLayer(call)),
        kernel(*FindQgemm(WeightType::kBFloat16)),
        gathers(call.input(1).rank() > 2 && !IsPointwise(ops::Window(call))),
        steps(PaddedSteps(kernel, layer.depth)),
        stride(WholeLines(steps) | 16),
        panel_bytes(PanelBytes(kernel, 2 * steps)),
        blocking(kernel.tile, GemmArgs::OfSizes(layer.rows, layer.columns, steps),
                 call.thread_count(), true),
        sums_start(blocking.most_rows() * stride),
        gathered_start(sums_start + blocking.most_rows() * kernel.tile.columns),
        scratch(WholeLines(gathered_start + (gathers ? kGatheredRows * layer.depth : 0))) {}

  GemmArgs layer;
  const QgemmKernel& kernel;
  bool gathers;
  int64_t steps;
  int64_t stride;
  int64_t panel_bytes;
  Blocking blocking;
  // In one thread's scratch, in words. The rounded rows come first.
  int64_t sums_start;
  int64_t gathered_start;
  int64_t scratch;
};

bool Accepts(const KernelContext& call) {
  const Tensor& weight = call.input(1);
  if (weight.type != DType::kBFloat16 || weight.count() == 0 ||
      FindQgemm(WeightType::kBFloat16) == nullptr)
    return false;
  if ((weight.rank() > 2 && GroupsOf(call) != 1) ||
      weight.shape.Count(1, weight.rank()) > INT32_MAX)
    return false;
  call.ReserveScratch(call.thread_count() * HalfGemm(call).scratch * sizeof(int32_t));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const HalfGemm gemm(call);
  return {static_cast<uint64_t>(DivideUp(gemm.layer.columns, gemm.kernel.tile.columns) *
                                gemm.panel_bytes),
          0, 1, true};
}

void PackPanels(const KernelContext& call, void* packed) {
  const HalfGemm gemm(call);
  const int64_t width = gemm.kernel.tile.columns;
  call.ParallelFor(DivideUp(gemm.layer.columns, width), [&](int, int64_t panel) {
    PackPanel(gemm.kernel, call.input(1).as<int16_t>() + panel * width * gemm.layer.depth,
              std::min(width, gemm.layer.columns - panel * width), gemm.layer.depth, 2 * gemm.steps,
              static_cast<uint8_t*>(packed) + panel * gemm.panel_bytes);
  });
}

void RoundRows(const KernelContext& call, const HalfGemm& gemm, Blocking::Extent block,
               int32_t* scratch) {
  const int64_t depth = gemm.layer.depth;
  auto* gathered = reinterpret_cast<float*>(scratch + gemm.gathered_start);
  for (int64_t row = 0; row < block.rows; ++row) {
    if (gemm.gathers && row % kGatheredRows == 0) {
      Gather(call.input(0), ops::Window(call), false, {0, call.input(0).shape.back()},
             block.first_row + row, std::min<int64_t>(kGatheredRows, block.rows - row),
             {gathered, depth});
    }
    const float* from = gemm.gathers ? gathered + row % kGatheredRows * depth
                                     : call.input(0).as<float>() + (block.first_row + row) * depth;
    RoundToHalves(from, depth, gemm.steps, scratch + row * gemm.stride);
  }
}

Status Run(const KernelContext& call) {
  const HalfGemm gemm(call);
  const int64_t width = gemm.kernel.tile.columns;
  call.ParallelFor(gemm.blocking.count(), [&](int thread, int64_t index) {
    const Blocking::Extent block = gemm.blocking.ExtentOf(index);
    int32_t* scratch = call.scratch<int32_t>() + thread * gemm.scratch;
    auto* sums = reinterpret_cast<float*>(scratch + gemm.sums_start);
    RoundRows(call, gemm, block, scratch);
    GemmArgs result = gemm.layer;
    result.b = {};  // its panels are of another kind
    result = result.Block(block.first_row, block.rows, block.first_column, block.columns);
    for (int64_t column = 0; column < block.columns; column += width) {
      const uint8_t* panel = static_cast<const uint8_t*>(call.packed) +
                             (block.first_column + column) / width * gemm.panel_bytes;
      MultiplyPanel({gemm.kernel,
                     {scratch, gemm.stride},
                     block.rows,
                     gemm.steps,
                     panel,
                     panel + gemm.panel_bytes},
                    sums);
      FinishSums(result.Block(0, block.rows, column, std::min(width, block.columns - column)),
                 {sums, width});
    }
    Activate(result.activation, result.c.data, result.c.stride, result.rows, result.columns);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kLinear, &ops::kFusedLinear, &ops::kConvolution,
                                          &ops::kFusedConvolution};

}  // namespace

void RoundToHalves(const float* from, int64_t count, int64_t steps, int32_t* words) {
  HWY_DYNAMIC_DISPATCH(RoundRow)(from, count, steps, words);
}

const FastKernel kHalfGemm = {"bfloat16 gemm", kOperators, Accepts, Run, Layout, PackPanels};

}  // namespace tallow::simd
#endif
