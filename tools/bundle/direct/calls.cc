#include "tools/bundle/direct/calls.h"

#include <map>
#include <numeric>

#include "compiler/ir/failure.h"
#include "kernels/portable/chain.h"
#include "runtime/core/checked.h"
#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/size_arithmetic.h"
#include "tools/bundle/needs.h"

namespace tallow::bundle {
namespace {

using compiler::Failure;
using schema::BufferKind;

void Require(bool condition, const char* what) {
  if (!condition) throw Failure::Usual(Error::kDamagedFile, what);
}

// Unlike a tensor's size, an attribute may be any number.
std::vector<int64_t> ConstantSizes(const schema::Method& method) {
  std::vector<int64_t> sizes(method.sizes()->size());
  for (uint32_t i = 0; i < sizes.size(); ++i)
    Require(EvaluateSize(method, i, sizes.data()), "a size of the model overflows");
  return sizes;
}

class Reader {
 public:
  Reader(const ProgramFile& file, uint32_t method)
      : file_(file),
        method_(*file.root().methods()->Get(method)),
        debug_(file.debug_of(method)),
        sizes_(ConstantSizes(method_)) {}

  CallList Run() {
    for (uint32_t i = 0; i < method_.inputs()->size(); ++i) {
      list_.storages.push_back({Home::kInput, static_cast<int64_t>(Describe(i).bytes()), i,
                                method_.inputs()->Get(i)->mutated()});
    }
    for (uint32_t i = 0; i < method_.instructions()->size(); ++i) ReadInstruction(i);
    for (const schema::Output* output : *method_.outputs()) {
      const Operand& result = list_.results.emplace_back(Find(output->value(), false));
      Require(!result.is_constant() && list_.storages[result.storage].home == Home::kArena,
              "an output of the model has no memory of its own");
      list_.storages[result.storage].is_result = true;
    }
    return std::move(list_);
  }

 private:
  struct Write {
    int storage;
    int64_t begin;
    int64_t end;
  };

  Operand Describe(uint32_t id) const {
    const schema::Value& value = *method_.values()->Get(id);
    Operand operand;
    operand.type = static_cast<DType>(value.type());
    for (const uint32_t size : *value.shape()) operand.shape.Append(sizes_[size]);
    operand.offset = sizes_[value.offset()];
    Require(IsValidShape(operand.shape, operand.type) && operand.offset >= 0 &&
                operand.offset <= kMaxTensorBytes &&
                operand.offset % ElementBytes(operand.type) == 0,
            "a tensor of the model has an impossible shape or place");
    return operand;
  }

  Operand Within(Operand operand, int storage) const {
    Require(FitsWithin(operand.offset, operand.bytes(), list_.storages[storage].bytes),
            "a tensor of the model lies outside its memory");
    operand.storage = storage;
    return operand;
  }

  Operand Constant(Operand operand, schema::SectionId id, uint64_t location) const {
    const Bytes section = file_.container().sections[id];
    Require(FitsWithin(location, operand.offset + operand.bytes(), section.size()) &&
                location % ElementBytes(operand.type) == 0,
            "a constant of the model lies outside its section");
    operand.data = const_cast<uint8_t*>(section.data()) + location + operand.offset;
    operand.offset = 0;
    return operand;
  }

  Operand InState(const Operand& operand, uint32_t index) {
    const schema::State& state = *file_.root().states()->Get(index);
    if (state.initial() >= 0 && !IsWritten(file_.root(), index))
      return Constant(operand, schema::kWeightSection, state.initial());
    const auto [found, is_new] = states_.try_emplace(index, list_.storages.size());
    if (is_new)
      list_.storages.push_back({Home::kState, static_cast<int64_t>(state.bytes()), index});
    return Within(operand, found->second);
  }

  Operand Find(uint32_t id, bool is_written) {
    Operand operand = Describe(id);
    const uint32_t index = method_.values()->Get(id)->buffer();
    const schema::Buffer& buffer = *method_.buffers()->Get(index);
    const auto location = static_cast<uint32_t>(buffer.location());
    if (buffer.kind() == BufferKind::Input) {
      Require(!is_written || method_.inputs()->Get(location)->mutated(),
              "the model writes to an input that it should only read");
      return Within(operand, static_cast<int>(location));
    }
    if (buffer.kind() == BufferKind::State) return InState(operand, location);
    if (buffer.kind() >= BufferKind::Weight) {
      Require(!is_written, "the model writes to a constant");
      const bool is_wide = buffer.kind() == BufferKind::WideConstant;
      return Constant(operand, is_wide ? schema::kWideConstantSection : schema::kWeightSection,
                      buffer.location());
    }
    const int64_t end = operand.offset + static_cast<int64_t>(operand.bytes());
    std::vector<Write>& writes = writes_[index];
    if (is_written || operand.count() == 0) {
      const Operand fresh = list_.NewTensor(operand.type, operand.shape);
      writes.push_back({fresh.storage, operand.offset, end});
      return fresh;
    }
    const auto latest = std::find_if(writes.rbegin(), writes.rend(), [&](const Write& write) {
      return std::max(write.begin, operand.offset) < std::min(write.end, end);
    });
    Require(latest != writes.rend() && latest->begin <= operand.offset,
            "the model reads a tensor that nothing has written");
    operand.offset -= latest->begin;
    return Within(operand, latest->storage);
  }

  bool ShareMemory(uint32_t first, uint32_t second) const {
    const schema::Value& a = *method_.values()->Get(first);
    const schema::Value& b = *method_.values()->Get(second);
    return a.buffer() == b.buffer() && sizes_[a.offset()] == sizes_[b.offset()];
  }

  void ReadInstruction(uint32_t index) {
    const schema::Instruction& instruction = *method_.instructions()->Get(index);
    const Span<const uint32_t> inputs = View(instruction.inputs());
    const Span<const uint32_t> outputs = View(instruction.outputs());
    Call call = {FindOperator(file_.root().operators()->Get(instruction.target())->str()), {}, {}};
    for (const uint32_t id : inputs) {
      if (!outputs.empty() && ShareMemory(id, outputs[0]) &&
          call.op->MayOverwrite(call.inputs.size()))
        call.overwritten = static_cast<int>(call.inputs.size());
      call.inputs.push_back(Find(id, false));
    }
    for (const uint32_t id : outputs) call.outputs.push_back(Find(id, true));
    for (const uint32_t id : View(instruction.ints())) call.ints.push_back(sizes_[id]);
    for (const double number : View(instruction.floats())) call.floats.push_back(number);
    if (debug_ != nullptr && debug_->instructions()->Get(index)->handles()->size() > 0) {
      const uint32_t handle = debug_->instructions()->Get(index)->handles()->Get(0);
      call.module = file_.debug()->origins()->Get(handle)->module_path()->str();
    }
    const PortableCall portable(call);
    if (HasWork(portable.context)) Add(std::move(call));
  }

  void Add(Call call) {
    if (call.op == &ops::kConvolutionStack) return AddStack(call);
    if (call.op != &ops::kFusedConvolution && call.op != &ops::kFusedLinear)
      return list_.calls.push_back(std::move(call));
    auto attrs = ops::Decode<ops::LayerAttrs>(call);
    const Operator* activation = ops::ElementOperator(attrs.epilogue.activation);
    if (activation == nullptr) return list_.calls.push_back(std::move(call));
    attrs.epilogue.activation = ops::kNoActivation;
    call.Encode(attrs);
    call.overwritten = -1;
    const Operand result = call.output();
    const Operand sums = call.outputs[0] = list_.NewTensor(result.type, result.shape);
    list_.calls.push_back(call);
    list_.calls.push_back({activation, {sums}, {result}, {}, {}, 0, call.module});
  }

  void AddStack(const Call& stack) {
    const size_t count = ops::CountRecords<ops::StackedLayer<>>(stack);
    Operand x = stack.input(0);
    for (size_t i = 0; i < count; ++i) {
      const auto record = ops::DecodeRecord<ops::StackedLayer<>>(stack, i);
      const Operand& weight = stack.input(1 + i);
      Call call = {&ops::kFusedConvolution, {x, weight, stack.input(1 + count + i)}, {}};
      const bool is_last = i + 1 == count;
      if (is_last && stack.inputs.size() % 2 == 0) call.inputs.push_back(stack.inputs.back());
      x = is_last
              ? stack.output()
              : list_.NewTensor(x.type, {x.shape[0], record.height, record.width, weight.shape[0]});
      call.outputs = {x};
      call.module = stack.module;
      call.Encode(record.layer);
      Add(std::move(call));
    }
  }

  const ProgramFile& file_;
  const schema::Method& method_;
  const schema::MethodDebug* debug_;
  const std::vector<int64_t> sizes_;
  std::map<uint32_t, std::vector<Write>> writes_;  // by buffer
  std::map<uint32_t, int> states_;
  CallList list_;
};

}  // namespace

PortableCall::PortableCall(const Call& call) : tensors(call.inputs.begin(), call.inputs.end()) {
  tensors.insert(tensors.end(), call.outputs.begin(), call.outputs.end());
  ids.resize(std::max(tensors.size(), call.ints.size()));
  std::iota(ids.begin(), ids.end(), 0);
  frame = {tensors.data(), call.ints.data(), &diagnostic};
  context = {&frame,
             {ids.data(), call.inputs.size()},
             {ids.data() + call.inputs.size(), call.outputs.size()},
             {ids.data(), call.ints.size()},
             {call.floats.data(), call.floats.size()},
             call.op};
  if (const Status status = CheckCall(*call.op, context); !status.ok())
    throw Failure(status.error(), diagnostic.text());
}

Operand CallList::NewTensor(DType type, const Shape& shape) {
  const Operand operand = {{nullptr, type, shape}, static_cast<int>(storages.size())};
  storages.push_back({Home::kArena, static_cast<int64_t>(operand.bytes())});
  return operand;
}

bool CallList::Covers(const Operand& operand) const {
  return !operand.is_constant() &&
         static_cast<int64_t>(operand.bytes()) == storages[operand.storage].bytes;
}

std::string WhyNotDirect(const schema::Program& program) {
  // Beyond this, the calls would take more flash than the executor.
  constexpr uint32_t kMostCalls = 2000;
  for (const schema::Method* method : *program.methods()) {
    for (const schema::Instruction* instruction : *method->instructions()) {
      if (instruction->kind() != schema::InstructionKind::Kernel) return "it has branches or loops";
    }
    for (const schema::Stage* stage : *method->stages()) {
      if (stage->bindings()->size() + stage->guards()->size() > 0) return "its sizes vary";
    }
    if (method->instructions()->size() > kMostCalls)
      return compiler::Text("it has more than ", kMostCalls, " operators");
  }
  return {};
}

CallList ReadCalls(const ProgramFile& file, uint32_t method) { return Reader(file, method).Run(); }

bool IsWritten(const schema::Program& program, uint32_t state) {
  for (const schema::Method* method : *program.methods()) {
    for (const schema::Instruction* instruction : *method->instructions()) {
      for (const uint32_t id : View(instruction->outputs())) {
        const schema::Buffer& buffer = *method->buffers()->Get(method->values()->Get(id)->buffer());
        if (buffer.kind() == BufferKind::State && buffer.location() == state) return true;
      }
    }
  }
  return false;
}

}  // namespace tallow::bundle
