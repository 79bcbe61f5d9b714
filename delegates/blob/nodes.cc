#include "delegates/blob/nodes.h"

#include "runtime/executor/flatbuffer.h"

namespace tallow::blob {

Status Nodes::TakeSizes(const KernelContext& call, bool* is_unchanged) {
  Diagnostic& diagnostic = call.diagnostic();
  TALLOW_VERIFY(call.input_count() == graph_.input_count() &&
                call.output_count() == graph_.output_count() &&
                call.int_count() == graph_.size_count());
  if (calls_.size() == 0) TALLOW_TRY(Allocate(diagnostic));
  frame_ = {tensors_.data(), sizes_.data(), &diagnostic, call.frame->threads};
  frame_.budget = call.frame->budget;
  for (size_t i = 0; i < sizes_.size(); ++i)
    *is_unchanged &= std::exchange(sizes_[i], call.integer(i)) == call.integer(i);
  return {};
}

Status Nodes::Allocate(Diagnostic& diagnostic) {
  const uint32_t nodes = graph_.nodes()->size();
  TALLOW_TRY(sizes_.Reset(allocator_, graph_.size_count(), diagnostic));
  TALLOW_TRY(tensors_.Reset(allocator_, graph_.values()->size(), diagnostic));
  TALLOW_TRY(output_ids_.Reset(allocator_, nodes, diagnostic));
  TALLOW_TRY(calls_.Reset(allocator_, nodes, diagnostic));
  for (uint32_t i = 0; i < nodes; ++i) {
    const format::Node& node = *graph_.nodes()->Get(i);
    output_ids_[i] = node.output();
    calls_[i] = {&frame_,           View(node.inputs()), {&output_ids_[i], 1},
                 View(node.ints()), View(node.floats()), operator_of_(node.op())};
  }
  return {};
}

Status Nodes::ShapeValues() {
  Diagnostic& diagnostic = *frame_.diagnostic;
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    const format::Value& value = *graph_.values()->Get(id);
    Tensor& tensor = tensors_[id] = {nullptr, static_cast<DType>(value.type()), {}};
    for (const uint32_t size : *value.shape()) tensor.shape.Append(sizes_[size]);
    if (!IsValidShape(tensor.shape, tensor.type)) {
      return TALLOW_FAIL(diagnostic, kBadOperands, "a tensor would have the shape {}",
                         tensor.shape);
    }
    if (value.constant() == 0) continue;
    const format::Constant& constant = *graph_.constants()->Get(value.constant());
    TALLOW_VERIFY(constant.bytes() == tensor.bytes());
    // The verifier has shown that no node writes to it.
    tensor.data = const_cast<void*>(weights_.Find(constant.offset(), constant.bytes()));
  }
  return {};
}

Status Nodes::CheckOperands(const KernelContext& call) const {
  Diagnostic& diagnostic = call.diagnostic();
  for (uint32_t id = 0; id < external_count(); ++id) {
    TALLOW_VERIFY(Operand(call, id).type == tensors_[id].type &&
                  Operand(call, id).shape == tensors_[id].shape);
  }
  return {};
}

}  // namespace tallow::blob
