// Lets the compiler use the executor's own shape functions and kernels.
#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

// A node as the executor would see it, with each symbol at its hint. Only constants have data.
class ExampleCall {
 public:
  ExampleCall(const Node& node, Diagnostic& diagnostic);
  ExampleCall(const ExampleCall&) = delete;
  ExampleCall& operator=(const ExampleCall&) = delete;

  const KernelContext& call() const { return call_; }
  // Whether the shapes are possible at all, which kernels and shape functions assume.
  Status CheckShapes() const;
  // Runs the portable kernel, on a call whose inputs are all constants.
  Status Evaluate(const Operator& op, std::vector<Data>* outputs);

 private:
  std::vector<Tensor> tensors_;
  std::vector<int64_t> sizes_;
  std::vector<uint32_t> ids_;
  Frame frame_;
  KernelContext call_;
};

// Whether it is a kernel with results, which could be computed now if its inputs were known.
bool HasFixedSizes(const Node& node);
// The results of such a node on constants, or nothing if it is left to the run.
std::vector<Data> Evaluate(Module& module, const Node& node);

// Throws unless a kernel node passes its shape function.
void CheckNode(const Node& node);

// Throws unless each value is defined before it is read, and each node is sound.
void CheckGraph(const Graph& graph);

}  // namespace tallow::compiler
