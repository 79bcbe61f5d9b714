#include "delegates/xnnpack/backend/graph_call.h"

#include <cmath>

#include "delegates/xnnpack/backend/allocation.h"
#include "kernels/portable/arithmetic.h"

namespace tallow::xnnpack {
namespace {

// Also false for numbers near the end of the range, as it is quickest to sum the squares.
bool AllFinite(const void* data, int64_t count) {
  const auto* floats = static_cast<const float*>(data);
  return std::isfinite(ops::Dot(floats, floats, count));
}

}  // namespace

void GraphCall::Trim() {
  runtime_.Clear();
  own_memory_.Clear();
  is_prepared_ = false;
}

Status GraphCall::Prepare(const KernelContext& call) {
  TALLOW_TRY(TakeSizes(call, &is_prepared_));
  TALLOW_TRY(externals_.Reserve(environment_.allocator, external_count(), call.diagnostic()));
  TALLOW_TRY(kernels_.Reserve(environment_.allocator, calls_.size(), call.diagnostic()));
  if (!is_prepared_) {
    runtime_.Clear();
    bool fits_xnnpack = true;
    TALLOW_TRY(ShapeValues());
    TALLOW_TRY(CheckNodes(&fits_xnnpack));
    TALLOW_TRY(fits_xnnpack ? Build() : ChooseKernels());
    own_scratch_ = frame_.scratch_bytes;
    is_prepared_ = true;
  }
  call.ReserveScratch(own_scratch_);
  if (runtime_.get() != nullptr) call.ReserveScratch(runtime_.ScratchBytes());
  return CheckOperands(call);
}

Status GraphCall::CheckNodes(bool* fits_xnnpack) {
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    TALLOW_TRY(CheckCall(*KindAt(i).op, calls_[i]));
    kernels_[i] = KindAt(i).op->run;
    *fits_xnnpack &= FindLimit(KindAt(i), calls_[i]) == nullptr;
  }
  return {};
}

Status GraphCall::Build() {
  Diagnostic& diagnostic = *frame_.diagnostic;
  AllocationScope scope(environment_.allocator);
  Subgraph subgraph(environment_.allocator, diagnostic);
  TALLOW_TRY(subgraph.Define(graph_, tensors_, calls_));
  is_set_up_ = false;
  xnn_status status =
      runtime_.Build(subgraph.get(), provider_.Serve(subgraph.keys(), frame_.budget), Pool(),
                     subgraph.has_halves());
  if (provider_.has_missed()) status = xnn_status_invalid_state;
  if (scope.has_failed()) status = xnn_status_out_of_memory;
  provider_.Serve({}, nullptr);
  TALLOW_TRY(Translate(status, "build a graph", diagnostic));
  return CheckInferredShapes();
}

// XNNPACK works out shapes for itself, and writes as much as those say.
Status GraphCall::CheckInferredShapes() {
  for (uint32_t id = graph_.input_count(); id < externals_.size(); ++id) {
    size_t rank = 0;
    size_t dims[XNN_MAX_TENSOR_DIMS] = {};
    TALLOW_TRY(Translate(xnn_get_external_value_shape(runtime_.get(), id, &rank, dims),
                         "give a shape", *frame_.diagnostic));
    Shape shape;
    for (size_t i = 0; i < rank; ++i) shape.Append(static_cast<int64_t>(dims[i]));
    if (shape == tensors_[id].shape) continue;
    return TALLOW_FAIL(*frame_.diagnostic, kDelegateFailed,
                       "XNNPACK gives the shape {} where {} is right", shape, tensors_[id].shape);
  }
  return {};
}

Status GraphCall::ChooseKernels() {
  const Weights& weights = environment_.weights;
  uint64_t most_scratch = 0;
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    frame_.scratch_bytes = 0;
    TALLOW_TRY(CheckCall(*calls_[i].op, calls_[i]));
    TALLOW_TRY(
        ChooseKernel(weights.fast_kernels(), weights.packed_store(), calls_[i], &kernels_[i]));
    most_scratch = std::max(most_scratch, frame_.scratch_bytes);
  }
  frame_.scratch_bytes = most_scratch;
  return ReserveOwnMemory();
}

Status GraphCall::ReserveOwnMemory() {
  uint64_t bytes = kTensorPadding;
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    if (IsInternal(id))
      bytes = std::min<uint64_t>(bytes + RoundUp(tensors_[id].bytes(), sizeof(float)), INT64_MAX);
  }
  TALLOW_TRY(own_memory_.Reserve(environment_.allocator, bytes, *frame_.diagnostic));
  uint8_t* next = own_memory_.data();
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    if (IsInternal(id))
      tensors_[id].data = std::exchange(next, next + RoundUp(tensors_[id].bytes(), sizeof(float)));
  }
  return {};
}

Status GraphCall::Run(const KernelContext& call) {
  frame_.diagnostic = &call.diagnostic();
  frame_.scratch = call.scratch<void>();
  frame_.cancelled = call.frame->cancelled;
  for (uint32_t id = 0; id < externals_.size(); ++id) {
    void* data = tensors_[id].data = Operand(call, id).data;
    is_set_up_ &= std::exchange(externals_[id], {id, data}).data == data;
  }
  if (runtime_.get() != nullptr) {
    bool is_right = true;
    TALLOW_TRY(RunXnnpack(call, &is_right));
    if (is_right) return {};
    TALLOW_TRY(ReserveOwnMemory());
  }
  return RunKernels(call);
}

Status GraphCall::RunXnnpack(const KernelContext& call, bool* is_right) {
  if (runtime_.MoveScratch(call.scratch<void>()) || !is_set_up_) {
    is_set_up_ = false;
    TALLOW_TRY(Translate(xnn_setup_runtime_v2(runtime_.get(), externals_.size(), externals_.data()),
                         "set up a graph", call.diagnostic()));
    is_set_up_ = true;
  }
  size_t next = 0;
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    const KernelContext& node = calls_[i];
    if (call.IsCancelled()) return {};
    if (NeedsFiniteInput(node) && !runtime_.computes_in_halves() &&
        !AllFinite(runtime_.DataOf(node.input_ids[0]), node.input(0).count())) {
      *is_right = false;
      return {};
    }
    TALLOW_TRY(Translate(runtime_.RunNode(Pool(), &next), "run a graph", call.diagnostic()));
    if (call.frame->observer != nullptr) call.frame->observer->NodeEnded(i, node);
  }
  // Halves overflow where floats do not.
  for (size_t i = 0; runtime_.computes_in_halves() && i < call.output_count(); ++i) {
    const Tensor& output = call.output(i);
    *is_right &= output.type != DType::kFloat32 || AllFinite(output.data, output.count());
  }
  return {};
}

Status GraphCall::RunKernels(const KernelContext& call) {
  for (uint32_t i = 0; i < calls_.size() && !call.IsCancelled(); ++i) {
    if (HasWork(calls_[i])) TALLOW_TRY(kernels_[i](calls_[i]));
    if (call.frame->observer != nullptr) call.frame->observer->NodeEnded(i, calls_[i]);
  }
  return {};
}

}  // namespace tallow::xnnpack
