// A blob's nodes, for one set of shapes, as XNNPACK's graph.
#pragma once

#include "delegates/xnnpack/backend/node_table.h"
#include "delegates/xnnpack/backend/weights_provider.h"
#include "runtime/core/memory.h"

namespace tallow::xnnpack {

Status Translate(xnn_status status, const char* action, Diagnostic& diagnostic);

// It must live until a runtime has been built from it.
class Subgraph {
 public:
  Subgraph(Allocator& allocator, Diagnostic& diagnostic)
      : allocator_(allocator), diagnostic_(diagnostic) {}

  // The calls have passed their shape functions and limits.
  Status Define(const schema::xnnpack::Graph& graph, Span<const Tensor> tensors,
                Span<const KernelContext> calls);

  xnn_subgraph_t get() const { return subgraph_.get(); }
  Span<const ServedKey> keys() const { return {keys_.data(), key_count_}; }
  // Whether all its layers have float16 weights, so that it may be computed in float16.
  bool has_halves() const { return has_halves_ && !has_other_weights_; }

 private:
  // The form in which XNNPACK gets a value.
  struct Form {
    xnn_datatype type = xnn_datatype_invalid;  // until a node reads or writes it
    Shape shape;
    const void* data = nullptr;
    int32_t zero_point = 0;
    const void* scales = nullptr;
    Array<float> floats;  // its widened elements, or its scales
  };

  Status Describe(const KernelContext& call);
  Status DescribePlain(uint32_t id, const Tensor& tensor);
  Status DescribeQuantized(const KernelContext& call);
  Status DescribeDynamic(const KernelContext& call);
  Status Claim(uint32_t id, const Tensor& tensor, xnn_datatype type, int32_t zero_point,
               const void* scales);
  xnn_status DefineValue(uint32_t id, uint32_t flags);

  Allocator& allocator_;
  Diagnostic& diagnostic_;
  std::unique_ptr<xnn_subgraph, xnn_status (*)(xnn_subgraph_t)> subgraph_ = {nullptr,
                                                                             xnn_delete_subgraph};
  Array<Form> forms_;
  Array<ServedKey> keys_;
  size_t key_count_ = 0;
  bool has_halves_ = false;
  bool has_other_weights_ = false;
};

}  // namespace tallow::xnnpack
