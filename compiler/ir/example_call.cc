#include "compiler/ir/example_call.h"

#include <numeric>
#include <unordered_set>

#include "compiler/ir/failure.h"
#include "runtime/platform/heap.h"

namespace tallow::compiler {
namespace {

bool HasSize(const Node& node, bool (SymInt::*property)() const) {
  const auto is_in = [&](const Dims& dims) {
    return std::any_of(dims.begin(), dims.end(), [&](const SymInt& s) { return (s.*property)(); });
  };
  const auto has = [&](const Value* value) { return is_in(value->shape); };
  return is_in(node.ints) || std::any_of(node.inputs.begin(), node.inputs.end(), has) ||
         std::any_of(node.outputs.begin(), node.outputs.end(), has);
}

bool AllConstant(const Dims& dims) {
  return std::all_of(dims.begin(), dims.end(), [](const SymInt& s) { return s.is_constant(); });
}

void CheckAlike(const std::vector<Value*>& a, size_t a_first, const std::vector<Value*>& b,
                size_t count) {
  Ensure(a.size() == a_first + count && b.size() >= count, "a block fits its node");
  for (size_t i = 0; i < count; ++i) {
    Ensure(a[a_first + i]->type == b[i]->type && a[a_first + i]->shape == b[i]->shape,
           "a block's values have the types and shapes of its node's");
  }
}

void CheckBlocks(const Node& node) {
  const bool is_if = node.kind == NodeKind::kIf;
  for (const Graph& block : node.blocks) {
    CheckGraph(block);
    CheckAlike(node.inputs, is_if ? 1 : 0, block.inputs, block.inputs.size());
    if (is_if || &block == &node.blocks[1]) {
      CheckAlike(block.outputs, 0, node.outputs, node.outputs.size());
    }
  }
}

}  // namespace

ExampleCall::ExampleCall(const Node& node, Diagnostic& diagnostic) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      Tensor& tensor = tensors_.emplace_back();
      tensor.type = value->type;
      for (const SymInt& size : value->shape) tensor.shape.Append(size.hint());
      if (value->constant) tensor.data = const_cast<uint8_t*>(value->constant->bytes.data());
    }
  }
  for (const SymInt& size : node.ints) sizes_.push_back(size.hint());
  ids_.resize(std::max(tensors_.size(), sizes_.size()));
  std::iota(ids_.begin(), ids_.end(), 0);
  frame_ = {tensors_.data(), sizes_.data(), &diagnostic};
  call_ = {&frame_,
           {ids_.data(), node.inputs.size()},
           {ids_.data() + node.inputs.size(), node.outputs.size()},
           {ids_.data(), sizes_.size()},
           node.floats,
           node.op};
}

Status ExampleCall::CheckShapes() const {
  for (const Tensor& tensor : tensors_) {
    if (IsValidShape(tensor.shape, tensor.type)) continue;
    return TALLOW_FAIL(call_.diagnostic(), kBadOperands, "a tensor would have the shape {}",
                       tensor.shape);
  }
  return {};
}

Status ExampleCall::Evaluate(const Operator& op, std::vector<Data>* outputs) {
  TALLOW_TRY(CheckShapes());
  TALLOW_TRY(CheckCall(op, call_));
  for (const uint32_t id : call_.output_ids) {
    uint8_t* contents = nullptr;
    outputs->push_back(Data::Allocate(tensors_[id].bytes(), &contents));
    tensors_[id].data = contents;
  }
  Array<uint8_t> scratch;
  TALLOW_TRY(scratch.Reset(Heap(), frame_.scratch_bytes, call_.diagnostic()));
  frame_.scratch = scratch.data();
  const Status status = HasWork(call_) ? op.run(call_) : Status();
  frame_.scratch = nullptr;
  return status;
}

bool HasFixedSizes(const Node& node) {
  return node.kind == NodeKind::kKernel && !node.outputs.empty() && AllConstant(node.ints) &&
         std::all_of(node.outputs.begin(), node.outputs.end(),
                     [](const Value* x) { return AllConstant(x->shape); });
}

std::vector<Data> Evaluate(Module& module, const Node& node) {
  if (const std::optional<SymInt> offset = ViewOffset(node)) {
    const Data whole = node.inputs[0]->constant.value_or(Data());
    return {{whole.owner,
             {whole.bytes.data() + offset->constant(),
              static_cast<size_t>(node.output()->bytes().constant())}}};
  }
  for (const Value* output : node.outputs) {
    if (!module.MayCompute(output->bytes().constant())) return {};
  }
  // A node that fails may be in a branch that is never taken, so the error is left to the run.
  Diagnostic ignored;
  std::vector<Data> results;
  return ExampleCall(node, ignored).Evaluate(*node.op, &results).ok() ? results
                                                                      : std::vector<Data>();
}

void CheckNode(const Node& node) {
  if (node.kind != NodeKind::kKernel) return;
  Ensure(node.op->signature.inputs.Allows(node.inputs.size()), "a node has its operands");
  // Guessed sizes need not fit together. The executor checks the real ones.
  if (HasSize(node, &SymInt::depends_on_data) || HasSize(node, &SymInt::is_guessed)) return;
  ThrowIfFails([&](Diagnostic& diagnostic) {
    const ExampleCall example(node, diagnostic);
    TALLOW_TRY(example.CheckShapes());
    return CheckCall(*node.op, example.call());
  });
}

void CheckGraph(const Graph& graph) {
  std::unordered_set<const Value*> defined(graph.inputs.begin(), graph.inputs.end());
  const auto check_defined = [&](const std::vector<Value*>& values) {
    for (const Value* value : values) {
      Ensure(value->constant || defined.count(value) != 0, "a value is defined before it is read");
    }
  };
  for (const Node* node : graph.nodes) {
    check_defined(node->inputs);
    CheckNode(*node);
    CheckBlocks(*node);
    for (const Value* output : node->outputs) {
      Ensure(output->producer == node && defined.insert(output).second, "a value has one producer");
    }
  }
  check_defined(graph.outputs);
}

}  // namespace tallow::compiler
