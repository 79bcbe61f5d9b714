#include "delegates/vulkan/preprocess/delegate.h"

#include "compiler/ir/builder.h"
#include "compiler/ir/example_call.h"
#include "delegates/blob/builder.h"
#include "delegates/vulkan/lowering/dry_backend.h"
#include "delegates/vulkan/lowering/failure.h"
#include "delegates/vulkan/lowering/operators.h"

namespace tallow::vulkan {
namespace {

// The trial of a blob checks it as the backend would, but needs no GPU.
struct TrialCall final : DelegateCall {
  TrialCall(Bytes blob, const Weights& weights, Allocator& allocator)
      : partition(blob, weights, allocator) {}

  Status Prepare(const KernelContext& call) override {
    return Attempt(call.diagnostic(), nullptr, [&] { partition.Fit(call); });
  }
  Status Run(const KernelContext& call) override { return call.Reject("a GPU"); }

  BlobPartition partition;
};

// A stack keeps a few lines in a CPU's cache, which a GPU has no use for.
void Unstack(compiler::Module& module, const compiler::Node& stack,
             std::vector<compiler::Node*>& nodes) {
  const size_t count = ops::CountRecords<ops::StackedLayer<>>(stack);
  ops::Decoder<compiler::Node> decoder(stack, 0, 0);
  compiler::Value* input = stack.inputs[0];
  for (size_t i = 0; i < count; ++i) {
    ops::StackedLayer<compiler::SymInt> record;
    record.Fields(decoder);
    const compiler::Attributes attributes = compiler::Encode(ops::kFusedConvolution, record.layer);
    compiler::Node layer;
    layer.op = &ops::kFusedConvolution;
    layer.debug_handle = stack.debug_handle;
    layer.ints = attributes.ints;
    layer.floats = attributes.floats;
    layer.inputs = {input, stack.inputs[1 + i], stack.inputs[1 + count + i]};
    if (i + 1 < count) {
      input = module.NewValue(DType::kFloat32, {input->shape[0], record.height, record.width,
                                                layer.inputs[1]->shape[0]});
    } else {
      input = stack.output();
      if (stack.inputs.size() % 2 == 0) layer.inputs.push_back(stack.inputs.back());
    }
    layer.outputs = {input};
    nodes.push_back(module.NewNode(std::move(layer)));
  }
}

}  // namespace

const Backend& Delegate::backend() const { return kDryBackend<TrialCall>; }

std::string Delegate::WhyNot(const compiler::Node& node) const {
  if (node.op == &ops::kConvolutionStack) return "";
  Diagnostic diagnostic;
  const compiler::ExampleCall example(node, diagnostic);
  if (NumberOf(*node.op) &&
      !(example.CheckShapes().ok() && CheckCall(*node.op, example.call()).ok()))
    return "it cannot run at the example's sizes";
  const char* why = vulkan::WhyNot(example.call());
  return why != nullptr ? why : "";
}

compiler::Preprocessed Delegate::Preprocess(compiler::Module& module, compiler::Graph& partition,
                                            compiler::ConstantPool& weights) const {
  std::vector<compiler::Node*> nodes;
  for (compiler::Node* node : partition.nodes)
    node->op == &ops::kConvolutionStack ? Unstack(module, *node, nodes) : nodes.push_back(node);
  partition.nodes = std::move(nodes);
  blob::Builder blob(weights);
  blob.AddExternals(module, partition);
  for (const compiler::Node* node : partition.nodes) {
    const bool rounds = may_round_ && node->Has(kIsLayer) &&
                        node->inputs[1]->type == DType::kFloat16 && !KeepsPrecision(module, *node);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): WhyNot has refused those without one.
    blob.AddNode(NumberOf(*node->op).value() | (rounds ? kMayRound : 0), *node);
  }
  return blob.Finish(kBlobIdentifier);
}

}  // namespace tallow::vulkan
