#include "tools/bundle/needs.h"

#include <map>

#include "compiler/ir/failure.h"
#include "kernels/cortex_m/int8_layers.h"
#include "kernels/operators.h"
#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/plan.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::bundle {
namespace {

using compiler::Failure;
using compiler::Text;
using schema::SizeOp;

struct Bounds {
  int64_t min = 0;
  int64_t max = INT16_MAX;  // a guess, for a number from item() that sets no tensor's size
};

[[noreturn]] void RefuseUnbounded(const schema::Method& method) {
  throw Failure(Error::kUnsupportedModel,
                Text("method '", method.name()->str(), "' has a size without an upper bound"),
                "firmware has no heap, so all memory is sized ahead",
                "export with a max for every Dim, and bound sizes that depend on data with "
                "torch._check(size <= limit)");
}

// A symbol for an input's size has that input's range. One that depends on data has guards.
std::map<uint32_t, Bounds> BoundsOfSymbols(const schema::Method& method) {
  std::map<uint32_t, Bounds> symbols;
  for (const schema::Stage* stage : *method.stages()) {
    for (const schema::Binding* binding : *stage->bindings()) {
      Bounds& bounds = symbols[binding->symbol()];
      if (binding->dimension() == -1 || binding->value() >= method.inputs()->size()) continue;
      const schema::Range& range =
          *method.inputs()->Get(binding->value())->ranges()->Get(binding->dimension());
      if (range.max() < 0) RefuseUnbounded(method);
      bounds = {range.min(), range.max()};
    }
    std::map<uint32_t, int64_t> guarded_max;
    for (const schema::Guard* guard : *stage->guards()) {
      const schema::Size& test = *method.sizes()->Get(guard->condition());
      if (test.op() != SizeOp::Less) continue;
      const schema::Size& left = *method.sizes()->Get(test.left());
      const schema::Size& right = *method.sizes()->Get(test.right());
      if (left.op() == SizeOp::Constant && right.op() == SizeOp::Symbol)
        symbols[test.right()].min = std::min(ConstantOf(left), kMaxTensorBytes) + 1;
      if (left.op() == SizeOp::Symbol && right.op() == SizeOp::Constant) {
        const int64_t max = std::max(ConstantOf(right), -kMaxTensorBytes) - 1;
        int64_t& least = guarded_max.try_emplace(test.left(), max).first->second;
        symbols[test.left()].max = least = std::min(least, max);
      }
    }
  }
  return symbols;
}

uint64_t ElementOpsOf(const KernelContext& call) {
  uint64_t bits = 0;
  const auto add = [&](int64_t number) { bits |= number >= 0 ? uint64_t{1} << number : 0; };
  if (call.op == &ops::kChain) {
    for (int i = 0; i < ops::CountRecords<ops::ChainStep>(call); ++i)
      add(ops::DecodeRecord<ops::ChainStep>(call, i).op);
  } else if (call.op->Has(kIsLayer)) {
    add(ops::Decode<ops::LayerAttrs>(call).epilogue.activation);
  } else if (call.op == &ops::kDynamicLinear) {
    add(ops::Decode<ops::DynamicLinearAttrs>(call).epilogue.activation);
  } else if (call.op == &ops::kConvolutionStack) {
    using Record = ops::StackedLayer<>;
    for (int i = 0; i < ops::CountRecords<Record>(call); ++i)
      add(ops::DecodeRecord<Record>(call, i).layer.epilogue.activation);
  }
  return bits;
}

// Runs a method's shape functions with each symbol at either end of its range. Sizes nearly always
// peak there, and the executor refuses a run that needs more.
class DryRun {
 public:
  DryRun(const schema::Method& method, Needs& needs)
      : method_(method),
        needs_(needs),
        own_(needs.methods.emplace_back()),
        sizes_(method.sizes()->size()),
        tensors_(method.values()->size()) {
    own_.inputs.resize(method.inputs()->size());
    own_.outputs.resize(method.outputs()->size());
  }

  void Run() {
    constexpr size_t kMostVaried = 8;  // the others stay at their largest
    if (method_.fixed_arena_bytes() < 0) RefuseUnbounded(method_);
    const std::map<uint32_t, Bounds> symbols = BoundsOfSymbols(method_);
    for (uint32_t corner = 0; corner < 1U << std::min(symbols.size(), kMostVaried); ++corner) {
      uint32_t bits = corner;
      for (const auto& [symbol, bounds] : symbols) {
        sizes_[symbol] = bits % 2 == 0 ? bounds.max : bounds.min;
        bits /= 2;
      }
      EvaluateShapes();
      for (uint32_t i = 0; i < own_.inputs.size(); ++i) Include(i, own_.inputs[i]);
      for (uint32_t i = 0; i < own_.outputs.size(); ++i)
        Include(method_.outputs()->Get(i)->value(), own_.outputs[i]);
      for (const schema::Instruction* instruction : *method_.instructions()) Prepare(*instruction);
    }
    const uint64_t tensors_end =
        scratch_bytes_ > 0 ? FixedScratchOffset(method_) : method_.fixed_arena_bytes();
    needs_.arena_bytes =
        std::max(needs_.arena_bytes, tensors_end + scratch_bytes_ + kTensorPadding);
  }

 private:
  void EvaluateShapes() {
    for (uint32_t i = 0; i < sizes_.size(); ++i) {
      if (method_.sizes()->Get(i)->op() >= SizeOp::ToFloat) needs_.types |= SetOf(DType::kFloat64);
      if (!EvaluateSize(method_, i, sizes_.data())) sizes_[i] = -1;
    }
    for (uint32_t i = 0; i < tensors_.size(); ++i) {
      const schema::Value& value = *method_.values()->Get(i);
      tensors_[i] = {nullptr, static_cast<DType>(value.type()), {}};
      for (const uint32_t size : *value.shape()) tensors_[i].shape.Append(sizes_[size]);
      needs_.types |= SetOf(tensors_[i].type);
    }
  }

  bool IsPossible(uint32_t value) const {
    return IsValidShape(tensors_[value].shape, tensors_[value].type);
  }

  void Include(uint32_t value, Port& port) const {
    const Tensor& tensor = tensors_[value];
    port.type = tensor.type;
    port.largest.rank = tensor.rank();
    for (const uint32_t size : *method_.values()->Get(value)->shape())
      port.varies |= method_.sizes()->Get(size)->op() != SizeOp::Constant;
    if (!IsPossible(value)) return;
    for (int i = 0; i < tensor.rank(); ++i)
      port.largest[i] = std::max(port.largest[i], tensor.shape[i]);
    port.most_elements = std::max(port.most_elements, tensor.count());
  }

  void Prepare(const schema::Instruction& instruction) {
    if (instruction.kind() != schema::InstructionKind::Kernel) return;
    Diagnostic ignored;
    Frame frame = {tensors_.data(), sizes_.data(), &ignored};
    KernelContext call = {&frame,
                          View(instruction.inputs()),
                          View(instruction.outputs()),
                          View(instruction.ints()),
                          View(instruction.floats()),
                          needs_.operators[instruction.target()]};
    const auto is_possible = [&](uint32_t value) { return IsPossible(value); };
    // The guards may rule this corner out.
    if (!std::all_of(call.input_ids.begin(), call.input_ids.end(), is_possible) ||
        !std::all_of(call.output_ids.begin(), call.output_ids.end(), is_possible) ||
        !CheckCall(*call.op, call).ok())
      return;
    needs_.element_ops |= ElementOpsOf(call);
    scratch_bytes_ = std::max(scratch_bytes_, frame.scratch_bytes);
    KernelFunction run = nullptr;
    if (!ChooseKernel(cortex_m::kFastKernels, nullptr, call, &run).ok()) return;
    needs_.has_dsp_kernels |= call.fast != nullptr;
    scratch_bytes_ = std::max(scratch_bytes_, frame.scratch_bytes);
  }

  const schema::Method& method_;
  Needs& needs_;
  MethodNeeds& own_;
  std::vector<int64_t> sizes_;
  std::vector<Tensor> tensors_;
  uint64_t scratch_bytes_ = 0;
};

}  // namespace

const Operator* FindOperator(const std::string& name) {
  for (const Operator* op : ops::All()) {
    if (name == op->name) return op;
  }
  return nullptr;
}

Needs FindNeeds(const schema::Program& program) {
  if (program.backends()->size() > 0) {
    throw Failure(Error::kUnsupportedModel,
                  Text("the model needs the delegate '", program.backends()->Get(0)->str(), "'"),
                  "delegates need a heap and an OS, so firmware has none",
                  "compile the model again with --delegate none");
  }
  Needs needs;
  for (const flatbuffers::String* name : *program.operators()) {
    if (needs.operators.emplace_back(FindOperator(name->str())) != nullptr) continue;
    throw Failure(Error::kMissingOperator,
                  Text("the model needs the operator '", name->str(), "', which no bundle has"),
                  "it is a custom operator, or a newer Tallow compiled the model",
                  "write it with PyTorch's own operators, or upgrade Tallow");
  }
  for (const schema::Method* method : *program.methods()) DryRun(*method, needs).Run();
  return needs;
}

}  // namespace tallow::bundle
