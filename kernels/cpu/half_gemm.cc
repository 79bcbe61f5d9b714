// Layers with 16-bit weights, on CPUs that multiply those. Their inputs are rounded to that type
// too, unless they come so, and the sums are float32.
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/qgemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/half_gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/gather-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Only Arm multiplies float16.
template <typename Function>
HWY_INLINE void WithRounding(DotKind kind, const Function& visit) {
  const auto as = [&](auto half) TALLOW_LAMBDA {
    visit([](V x) TALLOW_LAMBDA {
      return hn::BitCast(hn::Rebind<int16_t, D>(),
                         hn::DemoteTo(hn::Rebind<decltype(half), D>(), x));
    });
  };
  if constexpr (HWY_ARCH_ARM_A64) {
    if (kind == DotKind::kFloat16Pairs) return as(hwy::float16_t());
  }
  as(hwy::bfloat16_t());
}

// Two vectors at a time, as far as they go. The rest is left to the caller.
template <typename Round>
HWY_INLINE int64_t RoundPairs(const float* from, int64_t count, const Round& round, int16_t* to) {
  const hn::Repartition<int16_t, D> both;
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    Unrolled<2>([&](int pair) TALLOW_LAMBDA {
      const int64_t at = i + 2 * pair * kLanes;
      hn::StoreU(hn::Combine(both, round(WholeVector::Load(from + at + kLanes)),
                             round(WholeVector::Load(from + at))),
                 both, to + at);
    });
  }
  return i;
}

void RoundRow(DotKind kind, const float* from, int64_t count, int64_t steps, int32_t* words) {
  for (int64_t step = count / 2; step < steps; ++step) words[step] = 0;
  auto* to = reinterpret_cast<int16_t*>(words);
#if HWY_TARGET == HWY_AVX3
  // This instruction flushes denormals, as the products do anyway.
  const int64_t native = HasAll(Cpu(), kAvx512Bf16) ? count / (2 * kLanes) * 2 * kLanes : 0;
  for (int64_t i = 0; i < native; i += 2 * kLanes) {
    V both;
    asm("vcvtne2ps2bf16 %1, %2, %0"
        : "=v"(both.raw)
        : "v"(WholeVector::Load(from + i).raw), "v"(WholeVector::Load(from + i + kLanes).raw));
    WholeVector::Store(both, reinterpret_cast<float*>(to + i));
  }
  from += native;
  to += native;
  count -= native;
#endif
  WithRounding(kind, [&](const auto& round) TALLOW_LAMBDA {
    const int64_t done = RoundPairs(from, count, round, to);
    ForEachVector(count - done, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      hn::StoreU(round(lanes.Load(from + done + i)), hn::Rebind<int16_t, D>(), to + done + i);
    });
  });
}

// Writes no more than the columns.
void StoreHalves(DotKind kind, Rows<const float> from, int64_t rows, int64_t columns,
                 Rows<int16_t> to) {
  WithRounding(kind, [&](const auto& round) TALLOW_LAMBDA {
    for (; rows > 0; --rows, from.data += from.stride, to.data += to.stride) {
      for (int64_t i = RoundPairs(from.data, columns, round, to.data); i < columns; i += kLanes) {
        hn::StoreN(round(WholeVector::Load(from.data + i)), hn::Rebind<int16_t, D>(), to.data + i,
                   static_cast<size_t>(columns - i));
      }
    }
  });
}

void GatherHalves(const KernelContext& call, int64_t first_row, int64_t rows, Rows<int16_t> to) {
  const int64_t depth = call.input(0).shape.back();
  const Rows<const int16_t> input = {call.input(0).as<int16_t>(), depth};
  if (!call.op->Has(kHasWindow)) return CopyRuns(input.At(first_row, 0), rows, depth, to);
  Gatherer<int16_t, int16_t>{input, depth, 0, false}.Fill(ops::Window(call), first_row, rows, to);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(RoundRow);
HWY_EXPORT(StoreHalves);
HWY_EXPORT(GatherHalves);

// Windows are gathered as floats this many at a time, and then rounded.
constexpr int64_t kGatheredRows = 6;

// Float16 has a narrow range, so only the operators that say so are computed in it.
const QgemmKernel* KernelFor(const KernelContext& call) {
  if (call.input(1).type == DType::kBFloat16) return FindQgemm(WeightType::kBFloat16);
  const bool rounds = call.op == &ops::kHalfLinear || call.op == &ops::kHalfConvolution;
  return rounds ? FindQgemm(WeightType::kFloat16) : nullptr;
}

struct HalfGemm {
  explicit HalfGemm(const KernelContext& call)
      : layer(GemmArgs::OfLayer(call)),
        kernel(*KernelFor(call)),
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
  if (weight.count() == 0 || KernelFor(call) == nullptr) return false;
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
    RoundToHalves(gemm.kernel, from, depth, gemm.steps, scratch + row * gemm.stride);
  }
}

Rows<const int32_t> RowsOfWords(const KernelContext& call, const HalfGemm& gemm,
                                Blocking::Extent block, int32_t* scratch) {
  const Tensor& input = call.input(0);
  if (input.type == DType::kFloat32) {
    RoundRows(call, gemm, block, scratch);
  } else if (!gemm.gathers && gemm.layer.depth == 2 * gemm.steps &&
             reinterpret_cast<uintptr_t>(input.data) % sizeof(int32_t) == 0) {
    return {input.as<int32_t>() + block.first_row * gemm.steps, gemm.steps};
  } else {
    for (int32_t* row = scratch; row < scratch + block.rows * gemm.stride; row += gemm.stride)
      std::fill(row + gemm.layer.depth / 2, row + gemm.steps, 0);
    HWY_DYNAMIC_DISPATCH(GatherHalves)(call, block.first_row, block.rows,
                                       {reinterpret_cast<int16_t*>(scratch), 2 * gemm.stride});
  }
  return {scratch, gemm.stride};
}

Status Run(const KernelContext& call) {
  const HalfGemm gemm(call);
  const int64_t width = gemm.kernel.tile.columns;
  call.ParallelFor(gemm.blocking.count(), [&](int thread, int64_t index) {
    const Blocking::Extent block = gemm.blocking.ExtentOf(index);
    int32_t* scratch = call.scratch<int32_t>() + thread * gemm.scratch;
    auto* sums = reinterpret_cast<float*>(scratch + gemm.sums_start);
    const Rows<const int32_t> words = RowsOfWords(call, gemm, block, scratch);
    const bool gives_halves = call.output().type != DType::kFloat32;
    const Rows<int16_t> halves = {call.output().as<int16_t>(), gemm.layer.columns};
    GemmArgs result = gemm.layer;
    result.b = {};  // its panels are of another kind
    if (gives_halves) result.c = {};
    result = result.Block(block.first_row, block.rows, block.first_column, block.columns);
    for (int64_t column = 0; column < block.columns; column += width) {
      const uint8_t* panel = static_cast<const uint8_t*>(call.packed) +
                             (block.first_column + column) / width * gemm.panel_bytes;
      MultiplyPanel({gemm.kernel, words, block.rows, gemm.steps, panel, panel + gemm.panel_bytes},
                    sums);
      GemmArgs part = result.Block(0, block.rows, column, std::min(width, block.columns - column));
      if (gives_halves) part.c = {sums, width};
      FinishSums(part, {sums, width});
      if (!gives_halves) continue;
      Activate(part.activation, sums, width, part.rows, part.columns);
      HWY_DYNAMIC_DISPATCH(StoreHalves)(gemm.kernel.kind, {sums, width}, part.rows, part.columns,
                                        halves.At(block.first_row, block.first_column + column));
    }
    if (!gives_halves)
      Activate(result.activation, result.c.data, result.c.stride, result.rows, result.columns);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kLinear,      &ops::kFusedLinear,
                                          &ops::kConvolution, &ops::kFusedConvolution,
                                          &ops::kHalfLinear,  &ops::kHalfConvolution};

}  // namespace

void RoundToHalves(const QgemmKernel& kernel, const float* from, int64_t count, int64_t steps,
                   int32_t* words) {
  HWY_DYNAMIC_DISPATCH(RoundRow)(kernel.kind, from, count, steps, words);
}

const FastKernel kHalfGemm = {
    "half gemm",
    kOperators,
    Accepts,
    Run,
    Layout,
    PackPanels,
    SetOf(DType::kFloat32) | SetOf(DType::kFloat16) | SetOf(DType::kBFloat16)};

}  // namespace tallow::simd
#endif
