#include "delegates/xnnpack/backend/runtime.h"

#include <algorithm>
#include <utility>

#include "xnnpack/operator.h"
#include "xnnpack/subgraph.h"

namespace tallow::xnnpack {
namespace {

// XNNPACK's XNN_FLAG_NO_OPERATOR_FUSION. The compiler has fused already, and XNNPACK would merge
// clamps whose ranges do not meet wrongly.
constexpr uint32_t kNoFusion = 0x80000000;

// Where the workspace claims to be until the first run. Nothing reads or writes it.
alignas(64) char nowhere;

uintptr_t Address(const void* data) { return reinterpret_cast<uintptr_t>(data); }

template <typename Function>
void ForEachBlock(xnn_runtime& runtime, const Function& visit) {
  for (xnn_value& value : Span<xnn_value>(runtime.values, runtime.num_values)) {
    if (xnn_value_is_valid(&value) && value.allocation_type == xnn_allocation_type_workspace) {
      visit(value.data, xnn_tensor_get_rounded_size(&value));
      if (value.datatype != xnn_datatype_qdint8) continue;
      void* scales = value.quantization.dynamic_params;
      visit(scales, xnn_tensor_get_rounded_dynamic_quant_param_size(&value));
      value.quantization.dynamic_params = static_cast<xnn_quantization_params*>(scales);
    }
  }
  for (xnn_operator_data& node : Span<xnn_operator_data>(runtime.opdata, runtime.num_ops)) {
    if (node.workspace != nullptr) visit(node.workspace, node.workspace_size);
  }
}

}  // namespace

xnn_status Runtime::Build(xnn_subgraph_t subgraph, xnn_weights_cache_t weights,
                          pthreadpool_t threads, bool may_use_halves) {
  Clear();
  xnn_status status = xnn_create_workspace(&workspace_);
  if (status != xnn_status_success) return status;
  // As it seems large enough, XNNPACK only plans in it.
  workspace_->data = &nowhere;
  workspace_->size = SIZE_MAX;
  const uint32_t flags = kNoFusion | (may_use_halves ? XNN_FLAG_HINT_FP16_INFERENCE : 0);
  status = xnn_create_runtime_v4(subgraph, weights, workspace_, threads, flags, &runtime_);
  if (status != xnn_status_success) return status;
  computes_in_halves_ =
      std::any_of(runtime_->values, runtime_->values + runtime_->num_values,
                  [](const xnn_value& value) { return value.datatype == xnn_datatype_fp16; });
  return xnn_reshape_runtime(runtime_);
}

const void* Runtime::DataOf(uint32_t value) const { return runtime_->values[value].data; }

void Runtime::Clear() {
  if (runtime_ != nullptr) xnn_delete_runtime(std::exchange(runtime_, nullptr));
  if (workspace_ == nullptr) return;
  workspace_->data = nullptr;
  xnn_release_workspace(std::exchange(workspace_, nullptr));
}

uint64_t Runtime::ScratchBytes() const {
  uint64_t end = 0;
  ForEachBlock(*runtime_, [&](const void* data, size_t bytes) {
    if (bytes > 0)
      end = std::max<uint64_t>(end,
                               Address(data) - Address(workspace_->data) + bytes + XNN_EXTRA_BYTES);
  });
  return end;
}

bool Runtime::MoveScratch(void* scratch) {
  if (scratch == workspace_->data || scratch == nullptr) return false;
  const uintptr_t before = Address(std::exchange(workspace_->data, scratch));
  ForEachBlock(*runtime_, [&](void*& data, size_t) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a block without bytes may lie before the start.
    data = reinterpret_cast<void*>(Address(scratch) + (Address(data) - before));
  });
  return true;
}

xnn_status Runtime::RunNode(pthreadpool_t threads, size_t* next) {
  for (bool has_run = false; *next < runtime_->num_ops; ++*next) {
    const xnn_operator_data& node = runtime_->opdata[*next];
    if (node.type != xnn_node_type_convert && std::exchange(has_run, true)) break;
    for (size_t i = 0; i < XNN_MAX_OPERATOR_OBJECTS; ++i) {
      if (node.operator_objects[i] == nullptr) continue;
      const xnn_status status =
          xnn_run_operator_with_index(node.operator_objects[i], *next, i, threads);
      if (status != xnn_status_success) return status;
    }
  }
  return xnn_status_success;
}

}  // namespace tallow::xnnpack
