#pragma once

#include "delegates/blob/format.h"
#include "runtime/executor/backend.h"

namespace tallow::blob {

// The nodes of a verified blob as calls of Tallow's operators, at the sizes of the latest call.
class Nodes {
 public:
  using OperatorOf = const Operator* (*)(format::Op op);

  Nodes(const format::Graph& graph, const Weights& weights, Allocator& allocator,
        OperatorOf operator_of)
      : graph_(graph), weights_(weights), allocator_(allocator), operator_of_(operator_of) {}
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;

  // Takes the call's sizes, and clears the flag unless they are as before.
  Status TakeSizes(const KernelContext& call, bool* is_unchanged);
  // Gives each value its shape, and each constant its data.
  Status ShapeValues();
  // That the call's operands have those shapes.
  Status CheckOperands(const KernelContext& call) const;

  uint32_t external_count() const { return graph_.input_count() + graph_.output_count(); }
  const Tensor& Operand(const KernelContext& call, uint32_t id) const {
    return id < graph_.input_count() ? call.input(id) : call.output(id - graph_.input_count());
  }

 protected:
  const format::Graph& graph_;
  Frame frame_;
  Array<Tensor> tensors_;
  Array<KernelContext> calls_;

 private:
  Status Allocate(Diagnostic& diagnostic);

  const Weights& weights_;
  Allocator& allocator_;
  OperatorOf operator_of_;
  Array<int64_t> sizes_;
  Array<uint32_t> output_ids_;
};

}  // namespace tallow::blob
