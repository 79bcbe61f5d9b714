#pragma once

#include "delegates/blob/nodes.h"
#include "delegates/xnnpack/backend/node_table.h"
#include "delegates/xnnpack/backend/runtime.h"
#include "delegates/xnnpack/backend/subgraph.h"
#include "runtime/executor/backend.h"

namespace tallow::xnnpack {

// What the calls of one executor share.
struct Environment {
  const Weights& weights;
  Allocator& allocator;
};

// Runs one verified blob.
//
// New shapes get a new xnn_runtime, with the weights already packed. XNNPACK can reshape a runtime,
// but not its slices, pads and reshapes, and it then keeps in-place plans that no longer hold.
// Shapes that XNNPACK cannot take, such as empty ones, run on Tallow's kernels. So does a run whose
// data XNNPACK would get wrong.
class GraphCall final : public DelegateCall, private blob::Nodes {
 public:
  GraphCall(const Environment& environment, const schema::xnnpack::Graph& graph)
      : Nodes(graph, environment.weights, environment.allocator,
              [](schema::xnnpack::Op op) { return KindOf(op).op; }),
        environment_(environment),
        provider_(environment.weights.packed_store()) {}

  Status Prepare(const KernelContext& call) override;
  Status Run(const KernelContext& call) override;
  void Trim() override;

 private:
  Status CheckNodes(bool* fits_xnnpack);
  Status Build();

  Status CheckInferredShapes();
  Status ChooseKernels();
  Status ReserveOwnMemory();
  Status RunXnnpack(const KernelContext& call, bool* is_right);
  Status RunKernels(const KernelContext& call);
  // It is another in the child of a fork.
  pthreadpool_t Pool() const {
    return static_cast<pthreadpool_t>(frame_.threads != nullptr ? frame_.threads->native()
                                                                : nullptr);
  }
  const NodeKind& KindAt(uint32_t node) const { return KindOf(graph_.nodes()->Get(node)->op()); }
  bool IsInternal(uint32_t id) const {
    return id >= externals_.size() && graph_.values()->Get(id)->constant() == 0;
  }

  const Environment& environment_;
  bool is_prepared_ = false;
  bool is_set_up_ = false;
  Array<xnn_external_value> externals_;
  Array<KernelFunction> kernels_;
  uint64_t own_scratch_ = 0;
  Array<uint8_t> own_memory_;
  WeightsProvider provider_;
  Runtime runtime_;
};

}  // namespace tallow::xnnpack
