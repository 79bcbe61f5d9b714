#include "delegates/xnnpack/backend/graph_call.h"

#include "kernels/operators.h"
#include "runtime/executor/flatbuffer.h"

namespace tallow::xnnpack {
namespace {

bool PacksWeights(const Operator* op) {
  return op == &ops::kLinear || op == &ops::kMatmul || op == &ops::kConvolution ||
         op == &ops::kTransposedConvolution;
}

}  // namespace

Status Translate(xnn_status status, const char* action, Diagnostic& diagnostic) {
  if (status == xnn_status_success) return {};
  if (status == xnn_status_out_of_memory) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory, "XNNPACK has no memory to {}", action);
  }
  return TALLOW_FAIL(diagnostic, kDelegateFailed, "XNNPACK cannot {} (its status is {})", action,
                     static_cast<int>(status));
}

const Tensor& GraphCall::Operand(const Call& call, uint32_t id) const {
  return id < graph_.input_count() ? call.input(id) : call.output(id - graph_.input_count());
}

Status GraphCall::Prepare(const Call& call) {
  Diagnostic& diagnostic = call.diagnostic();
  TALLOW_VERIFY(call.input_count() == graph_.input_count() &&
                call.output_count() == graph_.output_count() &&
                call.int_count() == graph_.size_count());
  if (calls_.size() == 0) TALLOW_TRY(Allocate(diagnostic));
  frame_ = {tensors_.data(), sizes_.data(), &diagnostic, call.frame->threads};
  for (size_t i = 0; i < sizes_.size(); ++i) {
    is_prepared_ &= std::exchange(sizes_[i], call.integer(i)) == call.integer(i);
  }
  if (!is_prepared_) {
    runtime_.Clear();
    bool fits_xnnpack = true;
    TALLOW_TRY(ShapeValues(diagnostic));
    TALLOW_TRY(CheckNodes(&fits_xnnpack));
    TALLOW_TRY(fits_xnnpack ? Build() : ReservePortableMemory());
    is_prepared_ = true;
  }
  if (runtime_.get() != nullptr) call.ReserveScratch(runtime_.ScratchBytes());
  for (uint32_t id = 0; id < externals_.size(); ++id) {
    TALLOW_VERIFY(Operand(call, id).type == tensors_[id].type &&
                  Operand(call, id).shape == tensors_[id].shape);
  }
  return {};
}

Status GraphCall::Allocate(Diagnostic& diagnostic) {
  Allocator& allocator = environment_.allocator;
  const uint32_t nodes = graph_.nodes()->size();
  TALLOW_TRY(sizes_.Reset(allocator, graph_.size_count(), diagnostic));
  TALLOW_TRY(tensors_.Reset(allocator, graph_.values()->size(), diagnostic));
  TALLOW_TRY(externals_.Reset(allocator, graph_.input_count() + graph_.output_count(), diagnostic));
  TALLOW_TRY(keys_.Reset(allocator, nodes, diagnostic));
  TALLOW_TRY(output_ids_.Reset(allocator, nodes, diagnostic));
  TALLOW_TRY(calls_.Reset(allocator, nodes, diagnostic));
  for (uint32_t i = 0; i < nodes; ++i) {
    const schema::xnnpack::Node& node = *graph_.nodes()->Get(i);
    output_ids_[i] = node.output();
    calls_[i] = {&frame_,           View(node.inputs()), {&output_ids_[i], 1},
                 View(node.ints()), View(node.floats()), KindAt(i).op};
  }
  return {};
}

Status GraphCall::ShapeValues(Diagnostic& diagnostic) {
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    const schema::xnnpack::Value& value = *graph_.values()->Get(id);
    Tensor& tensor = tensors_[id] = {nullptr, static_cast<DType>(value.type()), {}};
    for (const uint32_t size : *value.shape()) tensor.shape.Append(sizes_[size]);
    if (!IsValidShape(tensor.shape, tensor.type)) {
      return TALLOW_FAIL(diagnostic, kBadOperands, "a tensor would have the shape {}",
                         tensor.shape);
    }
    if (value.constant() == 0) continue;
    const schema::xnnpack::Constant& constant = *graph_.constants()->Get(value.constant());
    TALLOW_VERIFY(constant.bytes() == tensor.bytes());
    // The verifier has shown that no node writes to it.
    tensor.data = const_cast<void*>(environment_.weights.Find(constant.offset(), constant.bytes()));
  }
  return {};
}

Status GraphCall::CheckNodes(bool* fits_xnnpack) {
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    TALLOW_TRY(CheckCall(*KindAt(i).op, calls_[i]));
    *fits_xnnpack &= FindLimit(KindAt(i), calls_[i]) == nullptr;
  }
  return {};
}

Status GraphCall::Build() {
  Diagnostic& diagnostic = *frame_.diagnostic;
  xnn_subgraph_t subgraph = nullptr;
  // Reserving an id for each value lets them keep their own.
  TALLOW_TRY(
      Translate(xnn_create_subgraph(tensors_.size(), 0, &subgraph), "make a graph", diagnostic));
  const std::unique_ptr<xnn_subgraph, xnn_status (*)(xnn_subgraph_t)> owner(subgraph,
                                                                            xnn_delete_subgraph);
  size_t key_count = 0;
  TALLOW_TRY(Define(subgraph, &key_count));
  is_set_up_ = false;
  TALLOW_TRY(Translate(
      runtime_.Build(subgraph, provider_.Serve({keys_.data(), key_count}), environment_.threads),
      "build a graph", diagnostic));
  return CheckInferredShapes();
}

Status GraphCall::Define(xnn_subgraph_t subgraph, size_t* key_count) {
  Diagnostic& diagnostic = *frame_.diagnostic;
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    const Tensor& tensor = tensors_[id];
    size_t dims[kMaxRank] = {};
    std::copy(tensor.shape.begin(), tensor.shape.end(), dims);
    uint32_t flags = 0;
    if (id < externals_.size()) {
      flags = id < graph_.input_count() ? XNN_VALUE_FLAG_EXTERNAL_INPUT
                                        : XNN_VALUE_FLAG_EXTERNAL_OUTPUT;
    }
    uint32_t defined = 0;
    TALLOW_TRY(Translate(xnn_define_tensor_value(subgraph, xnn_datatype_fp32, tensor.rank(), dims,
                                                 tensor.data, id, flags, &defined),
                         "take a tensor", diagnostic));
  }
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    const NodeKind& kind = KindAt(i);
    if (!Translate(kind.define(subgraph, calls_[i]), "take a node", diagnostic).ok()) {
      diagnostic.Append("\n  node:  {}", kind.op->name);
      return Status(Error::kDelegateFailed);
    }
    if (PacksWeights(kind.op) && calls_[i].input(1).data != nullptr) {
      keys_[(*key_count)++] = KeyOf(*kind.op, calls_[i]);
    }
  }
  return {};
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

// None of the blob's operators needs scratch.
Status GraphCall::ReservePortableMemory() {
  uint64_t bytes = 0;
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    if (IsInternal(id)) bytes = std::min<uint64_t>(bytes + tensors_[id].bytes(), INT64_MAX);
  }
  TALLOW_TRY(portable_memory_.Reserve(environment_.allocator, bytes + 1, *frame_.diagnostic));
  uint8_t* next = portable_memory_.data();
  for (uint32_t id = 0; id < tensors_.size(); ++id) {
    if (IsInternal(id)) tensors_[id].data = std::exchange(next, next + tensors_[id].bytes());
  }
  return {};
}

Status GraphCall::Run(const Call& call) {
  frame_.diagnostic = &call.diagnostic();
  for (uint32_t id = 0; id < externals_.size(); ++id) {
    void* data = tensors_[id].data = Operand(call, id).data;
    is_set_up_ &= std::exchange(externals_[id], {id, data}).data == data;
  }
  const bool is_portable = runtime_.get() == nullptr;
  if (!is_portable && (runtime_.MoveScratch(call.scratch<void>()) || !is_set_up_)) {
    is_set_up_ = false;
    TALLOW_TRY(Translate(xnn_setup_runtime_v2(runtime_.get(), externals_.size(), externals_.data()),
                         "set up a graph", call.diagnostic()));
    is_set_up_ = true;
  }
  for (uint32_t i = 0; i < calls_.size(); ++i) {
    if (!is_portable) {
      TALLOW_TRY(Translate(runtime_.RunNode(i), "run a graph", call.diagnostic()));
    } else if (HasWork(calls_[i])) {
      TALLOW_TRY(calls_[i].op->run(calls_[i]));
    }
    if (call.frame->observer != nullptr) call.frame->observer->NodeEnded(i, calls_[i]);
  }
  return {};
}

}  // namespace tallow::xnnpack
