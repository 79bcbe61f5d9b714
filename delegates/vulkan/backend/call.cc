#include "delegates/vulkan/backend/call.h"

#include "kernels/portable/quantization.h"

namespace tallow::vulkan {

Status Call::Prepare(const KernelContext& call) {
  bool has_fitted = false;
  const Status status = session_.Attempt(call.diagnostic(), [&] {
    if (!blob_.Fit(call)) Forget();
    has_fitted = true;
    std::vector<Partition::StatePlace>& places = blob_.partition().places;
    for (uint32_t id = 0; id < places.size(); ++id) {
      const Partition::StatePlace place = session_.PlaceOf(blob_.Operand(call, id));
      if (place.state != places[id].state || place.offset != places[id].offset) Forget();
      places[id] = place;
    }
    if (!plan_) MakePlan(call);
  });
  failed_node_ = has_fitted ? -1 : blob_.failed_node();
  if (!status.ok()) Forget();
  return status;
}

void Call::MakePlan(const KernelContext& call) {
  Forget();
  Plan plan = Lower(blob_.partition(), session_.device().adapter.capabilities, narrows_);
  session_.Provide(blob_.partition(), plan, call.frame->budget);
  plan_ = std::make_unique<Plan>(std::move(plan));
}

void Call::Forget() {
  recording_.reset();
  plan_.reset();
}

void Call::Trim() {
  Forget();
  session_.Trim();
}

Status Call::Run(const KernelContext& call) {
  failed_node_ = -1;
  return session_.Attempt(call.diagnostic(), [&] {
    ErrorReport report = Submit(call);
    if (report.error == ErrorReport::kHalfOverflow && narrows_) {
      narrows_ = false;
      Forget();
      report = Submit(call);
    }
    if (report.error != ErrorReport::kNone) Explain(report, call);
    if (call.frame->observer != nullptr && !call.IsCancelled()) Observe(*call.frame->observer);
  });
}

ErrorReport Call::Submit(const KernelContext& call) {
  const bool is_timed = call.frame->observer != nullptr;
  if (!plan_) MakePlan(call);
  // Another call may have made the workspace grow, or failed to.
  if (!recording_ || !recording_->Serves(is_timed)) {
    recording_.reset();
    session_.workspace().Reserve(session_.device(), *plan_);
    recording_ = std::make_unique<Recording>(
        *plan_, session_.constants(), session_.workspace(), session_.stream(),
        [&](int state) { return session_.BufferOf(state); }, is_timed);
  }
  session_.ReadyState(blob_.partition());
  return recording_->Run([&](uint32_t id) { return blob_.Operand(call, id).data; },
                         call.frame->cancelled);
}

// In the words of the CPU's kernels.
void Call::Explain(const ErrorReport& report, const KernelContext& call) {
  const Partition& partition = blob_.partition();
  if (report.node < 0 || static_cast<size_t>(report.node) >= partition.nodes.size() ||
      report.error > ErrorReport::kZeroDivisor)
    Throw(Error::kDelegateFailed, Health::kUnfit, "the GPU reports an error that cannot be");
  failed_node_ = report.node;
  if (report.error == ErrorReport::kNanQuantized)
    ThrowIfFails(ops::RefuseNan(call), call.diagnostic());
  if (report.error == ErrorReport::kZeroDivisor)
    Throw(Error::kBadData, Health::kSound, "an integer is divided by zero");
  const KernelContext& node = partition.nodes[report.node];
  const uint32_t table = node.input_count() > 0 ? node.input_ids[0] : partition.input_count;
  if (node.op->Has(kUpdatesInput) && partition.IsInput(table) &&
      partition.places[table].state >= 0) {
    Throw(Error::kBadData, Health::kSound, TALLOW_FULL_STATE,
          session_.NameOf(partition.places[table].state), node.output().shape);
  }
  Throw(Error::kBadData, Health::kSound, "index {} is out of range for a dimension of size {}",
        report.index, report.size);
}

void Call::Observe(Observer& observer) {
  const std::vector<double> times = recording_->Microseconds();
  const Span<const KernelContext> nodes = blob_.partition().nodes;
  std::vector<GpuWork> work(nodes.size());
  std::vector<double> most(nodes.size());
  for (size_t i = 0; i < times.size(); ++i) {
    const Dispatch& dispatch = plan_->dispatches[i];
    GpuWork& own = work[dispatch.node];
    own.microseconds += times[i];
    own.bytes += dispatch.bytes;
    ++own.dispatches;
    if (dispatch.work < most[dispatch.node]) continue;
    most[dispatch.node] = dispatch.work;
    own.shader = plan_->pipelines[dispatch.pipeline].shader.c_str();
  }
  for (uint32_t i = 0; i < nodes.size(); ++i) {
    blob_.frame().gpu_work = &work[i];
    observer.NodeEnded(i, nodes[i]);
  }
  blob_.frame().gpu_work = nullptr;
}

}  // namespace tallow::vulkan
