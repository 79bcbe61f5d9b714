// Recurrent layers. Each thread takes the same cells in every step, so its weights stay in its
// cache. The packed weights are one matrix, whose columns are [panel of cells, gate, cell].
#include "kernels/portable/recurrent.h"

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/portable/strided.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/recurrent.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// `outer` is what the input adds to the gates, and `inner` and `bias` what the hidden state adds.
// Each has a row for each gate, as do the scales of int8 weights. `before` is the cell state of an
// LSTM, and the hidden state of the others.
void UpdateCells(const Operator* op, Rows<const float> outer, Rows<const float> inner,
                 Rows<const float> bias, Rows<const float> scales, int64_t count,
                 const float* before, float* cell, float* hidden) {
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const auto part = [&](Rows<const float> from, int gate)
                          TALLOW_LAMBDA { return lanes.Load(from.data + gate * from.stride + i); };
    const auto own = [&](int index) TALLOW_LAMBDA {
      return hn::MulAdd(part(inner, index), scales.data != nullptr ? part(scales, index) : Splat(1),
                        part(bias, index));
    };
    const auto gate = [&](int index)
                          TALLOW_LAMBDA { return hn::Add(part(outer, index), own(index)); };
    const V old = lanes.Load(before + i);
    if (op == &ops::kRnnRelu) {
      const V sum = gate(0);
      lanes.Store(hn::IfThenZeroElse(hn::Lt(sum, Splat(0)), sum), hidden + i);
    } else if (op == &ops::kRnnTanh) {
      lanes.Store(Tanh(gate(0)), hidden + i);
    } else if (op == &ops::kLstm) {
      const V state = hn::Add(TimesSigmoid(old, gate(1)), TimesSigmoid(Tanh(gate(2)), gate(0)));
      lanes.Store(state, cell + i);
      lanes.Store(TimesSigmoid(Tanh(state), gate(3)), hidden + i);
    } else {
      const V fresh = Tanh(hn::Add(part(outer, 2), TimesSigmoid(own(2), gate(0))));
      lanes.Store(hn::Add(TimesSigmoid(hn::Sub(old, fresh), gate(1)), fresh), hidden + i);
    }
  });
}

float DotProduct(const float* a, const float* b, int64_t count) { return Dot(a, b, count); }

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(UpdateCells);
HWY_EXPORT(DotProduct);

struct Recurrence {
  explicit Recurrence(const KernelContext& call)
      : call(call),
        is_lstm(call.op == &ops::kLstm),
        projects(call.input_count() > ops::kProjection),
        gates(is_lstm                 ? 4
              : call.op == &ops::kGru ? 3
                                      : 1),
        batch(call.input(ops::kHidden).shape[0]),
        width(call.input(ops::kHidden).shape[1]),
        cells(call.input(ops::kGates).shape[2] / gates),
        panel_width(PanelWidth()),
        panels(DivideUp(cells, panel_width)) {}

  int64_t CellsOf(int64_t panel) const {
    return std::min(panel_width, cells - panel * panel_width);
  }
  int64_t PackedStart(int64_t panel, int64_t gate) const {
    return (panel * gates + gate) * panel_width * width;
  }
  int64_t scratch_per_thread() const { return batch * gates * panel_width; }

  // The results go to `hidden`, in rows of `cells`.
  void StepPanel(int64_t time, const float* previous, int64_t panel, int64_t next_panel,
                 float* inner, float* hidden) const {
    const int64_t first = panel * panel_width;
    const Weights packed = Weights::PackedFor(call);
    const Rows<const float> bias = {call.input(ops::kBias).as<float>() + first, cells};
    const int64_t columns = gates * panel_width;
    GemmArgs product = {
        {previous, width}, packed + PackedStart(panel, 0), {inner, columns}, batch, columns, width};
    product.next_b = (packed + PackedStart(next_panel, 0)).data;
    Multiply(product);
    for (int64_t item = 0; item < batch; ++item) {
      const int64_t at = item * cells + first;
      const float* outer =
          call.input(ops::kGates).as<float>() + (time * batch + item) * gates * cells + first;
      float* cell = is_lstm ? call.output(2).as<float>() + at : nullptr;
      HWY_DYNAMIC_DISPATCH(UpdateCells)(
          call.op, {outer, cells}, {inner + item * columns, panel_width}, bias,
          packed.type == DType::kInt8 ? bias.At(gates, 0) : Rows<const float>(), CellsOf(panel),
          is_lstm ? cell : previous + at, cell, hidden + at);
    }
  }

  void Project(const float* unprojected, float* hidden) const {
    InShares(call, width, batch * cells, [&](int, Share share) {
      for (int64_t i = share.first; i < share.end(); ++i) {
        const float* weight = call.input(ops::kProjection).as<float>() + i * cells;
        for (int64_t item = 0; item < batch; ++item) {
          hidden[item * width + i] =
              HWY_DYNAMIC_DISPATCH(DotProduct)(unprojected + item * cells, weight, cells);
        }
      }
    });
  }

  const KernelContext& call;
  bool is_lstm;
  bool projects;
  int64_t gates;
  int64_t batch;
  int64_t width;
  int64_t cells;
  int64_t panel_width;
  int64_t panels;
};

bool Accepts(const KernelContext& call) {
  if (call.input(ops::kWeight).count() == 0 || call.output().count() == 0) return false;
  const Recurrence r(call);
  call.ReserveScratch((call.thread_count() * r.scratch_per_thread() + r.batch * r.cells) *
                      sizeof(float));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const Recurrence r(call);
  return PanelLayout(call, r.PackedStart(r.panels, 0), r.gates);
}

void PackGates(const KernelContext& call, void* packed) {
  const Recurrence r(call);
  call.ParallelFor(r.panels * r.gates, [&](int, int64_t index) {
    const int64_t panel = index / r.gates;
    const int64_t gate = index % r.gates;
    const Weights rows =
        Weights(call.input(ops::kWeight)) + (gate * r.cells + panel * r.panel_width) * r.width;
    const DType type = PackedType(rows.type);
    auto* to = static_cast<uint8_t*>(packed) + r.PackedStart(panel, gate) * ElementBytes(type);
    if (r.CellsOf(panel) < r.panel_width)
      std::fill_n(to, r.width * r.panel_width * ElementBytes(type), 0);
    TransposeWeights(rows, r.width, r.CellsOf(panel), r.width, {to, type}, r.panel_width);
  });
}

Status Run(const KernelContext& call) {
  // Less than this in each step does not pay for the threads' meeting.
  constexpr int64_t kProductsPerThread = 1 << 15;
  const Recurrence r(call);
  const int64_t steps = call.input(ops::kGates).shape[0];
  const int64_t parts =
      std::clamp<int64_t>(call.input(ops::kWeight).count() / DivideUp(kProductsPerThread, r.batch),
                          1, std::min<int64_t>(call.thread_count(), r.panels));
  float* unprojected = call.scratch<float>() + call.thread_count() * r.scratch_per_thread();
  if (r.is_lstm) ops::CopyContents(call.output(2), call.input(ops::kCell));
  const float* previous = call.input(ops::kHidden).as<float>();
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t time =
        ops::Decode<ops::RecurrentAttrs>(call).runs_backwards ? steps - 1 - step : step;
    float* hidden = call.output().as<float>() + time * r.batch * r.width;
    call.ParallelFor(parts, [&](int thread, int64_t part) {
      // To and fro, so that a step begins with the weights that are still in the cache.
      const Share share(r.panels, parts, part);
      const auto panel = [&](int64_t i) {
        return step % 2 == 0 ? share.first + i : share.end() - 1 - i;
      };
      for (int64_t i = 0; i < share.count; ++i) {
        r.StepPanel(time, previous, panel(i), panel(std::min(i + 1, share.count - 1)),
                    call.scratch<float>() + thread * r.scratch_per_thread(),
                    r.projects ? unprojected : hidden);
      }
    });
    if (r.projects) r.Project(unprojected, hidden);
    previous = hidden;
  }
  std::copy_n(previous, r.batch * r.width, call.output(1).as<float>());
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kLstm, &ops::kGru, &ops::kRnnRelu, &ops::kRnnTanh};

}  // namespace

const FastKernel kRecurrent = {"recurrent gemm", kOperators, Accepts, Run, Layout, PackGates};

}  // namespace tallow::simd
#endif
