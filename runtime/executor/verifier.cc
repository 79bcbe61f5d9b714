#include "runtime/executor/verifier.h"

#include "runtime/executor/flatbuffer.h"

namespace tallow {
namespace {

using schema::BufferKind;
using schema::InstructionKind;
using schema::SizeOp;

// Tables can share vectors, so a small file could name billions of entries. One that a compiler
// wrote spends 4 bytes on each.
struct Allowance {
  bool Spend(uint64_t entries) {
    const bool suffices = entries <= left;
    if (suffices) left -= entries;
    return suffices;
  }

  uint64_t left;
};

// Verifies one stage, given that those before it are sound.
struct StageVerifier {
  Status Verify(const schema::Stage& stage, bool is_first) const {
    TALLOW_VERIFY(begin.sizes <= end.sizes && end.sizes <= method.sizes()->size());
    TALLOW_VERIFY(begin.buffers <= end.buffers && end.buffers <= method.buffers()->size());
    TALLOW_VERIFY(begin.values <= end.values && end.values <= method.values()->size());
    TALLOW_VERIFY(begin.instructions <= end.instructions &&
                  end.instructions <= method.instructions()->size());
    TALLOW_VERIFY(method.inputs()->size() <= end.values);
    TALLOW_TRY(VerifySizes());
    TALLOW_TRY(VerifyBuffers());
    TALLOW_TRY(VerifyValues());
    const uint32_t known_values = is_first ? method.inputs()->size() : begin.values;
    for (const schema::Binding* binding : *stage.bindings()) {
      TALLOW_TRY(VerifyBinding(*binding, known_values));
    }
    for (const schema::Guard* guard : *stage.guards())
      TALLOW_VERIFY(guard->condition() < end.sizes);
    for (uint32_t i = begin.instructions; i < end.instructions; ++i) {
      TALLOW_TRY(VerifyInstruction(*method.instructions()->Get(i)));
    }
    return {};
  }

  Status VerifySizes() const {
    for (uint32_t i = begin.sizes; i < end.sizes; ++i) {
      const schema::Size& size = *method.sizes()->Get(i);
      TALLOW_VERIFY(size.op() <= SizeOp::MAX);
      TALLOW_VERIFY(size.op() <= SizeOp::Symbol || (size.left() < i && size.right() < i));
    }
    return {};
  }

  Status VerifyBuffers() const {
    for (uint32_t i = begin.buffers; i < end.buffers; ++i) {
      const schema::Buffer& buffer = *method.buffers()->Get(i);
      TALLOW_VERIFY(buffer.kind() <= BufferKind::MAX && buffer.bytes() < end.sizes);
      TALLOW_VERIFY(buffer.first_use() <= buffer.last_use() &&
                    buffer.last_use() <= method.instructions()->size());
      TALLOW_VERIFY(buffer.kind() != BufferKind::Input ||
                    buffer.location() < method.inputs()->size());
      TALLOW_VERIFY(buffer.kind() != BufferKind::State ||
                    buffer.location() < program.states()->size());
    }
    return {};
  }

  Status VerifyValues() const {
    for (uint32_t i = begin.values; i < end.values; ++i) {
      const schema::Value& value = *method.values()->Get(i);
      TALLOW_VERIFY(value.type() < kTypeCount && value.shape()->size() <= kMaxRank);
      TALLOW_VERIFY(AllBelow(View(value.shape()), end.sizes));
      TALLOW_VERIFY(value.buffer() < end.buffers && value.offset() < end.sizes);
    }
    return {};
  }

  Status VerifyBinding(const schema::Binding& binding, uint32_t known_values) const {
    TALLOW_VERIFY(binding.symbol() >= begin.sizes && binding.symbol() < end.sizes);
    TALLOW_VERIFY(method.sizes()->Get(binding.symbol())->op() == SizeOp::Symbol);
    TALLOW_VERIFY(binding.value() < known_values);
    const schema::Value& value = *method.values()->Get(binding.value());
    if (binding.dimension() == -1) {
      TALLOW_VERIFY(value.shape()->size() == 0 &&
                    ElementBytes(static_cast<DType>(value.type())) == 8);
    } else {
      TALLOW_VERIFY(static_cast<uint32_t>(binding.dimension()) < value.shape()->size());
    }
    return {};
  }

  Status VerifyInstruction(const schema::Instruction& instruction) const {
    const Span<const uint32_t> inputs = View(instruction.inputs());
    TALLOW_VERIFY(allowance.Spend(uint64_t{inputs.size()} + View(instruction.outputs()).size() +
                                  View(instruction.ints()).size()));
    TALLOW_VERIFY(AllBelow(inputs, end.values) &&
                  AllBelow(View(instruction.outputs()), end.values));
    TALLOW_VERIFY(AllBelow(View(instruction.ints()), end.sizes) &&
                  IsWideAligned(instruction.floats()));
    for (const uint32_t output : View(instruction.outputs())) TALLOW_VERIFY(IsWritable(output));
    const uint32_t target = instruction.target();
    switch (instruction.kind()) {
      case InstructionKind::Kernel:
        TALLOW_VERIFY(target < program.operators()->size());
        return {};
      case InstructionKind::Delegate:
        TALLOW_VERIFY(target < program.blobs()->size());
        return {};
      case InstructionKind::Enter:
        TALLOW_VERIFY(target > 0 && target < method.stages()->size());
        break;
      default:
        TALLOW_VERIFY(instruction.kind() == InstructionKind::Jump);
        TALLOW_VERIFY(target >= begin.instructions && target <= end.instructions);
    }
    TALLOW_VERIFY(inputs.empty() || method.values()->Get(inputs[0])->shape()->size() == 0);
    return {};
  }

  bool IsWritable(uint32_t value) const {
    const schema::Buffer& buffer = *method.buffers()->Get(method.values()->Get(value)->buffer());
    if (buffer.kind() == BufferKind::Input) {
      return method.inputs()->Get(static_cast<uint32_t>(buffer.location()))->mutated();
    }
    return buffer.kind() != BufferKind::Weight && buffer.kind() != BufferKind::WideConstant;
  }

  const schema::Program& program;
  const schema::Method& method;
  Allowance& allowance;
  Diagnostic& diagnostic;
  StageBounds begin;
  StageBounds end;
};

Status VerifyInterface(const schema::Method& method, Diagnostic& diagnostic) {
  for (uint32_t i = 0; i < method.inputs()->size(); ++i) {
    const schema::Input& input = *method.inputs()->Get(i);
    const schema::Value& value = *method.values()->Get(i);
    const schema::Buffer& buffer = *method.buffers()->Get(value.buffer());
    TALLOW_VERIFY(buffer.kind() == BufferKind::Input && buffer.location() == i);
    TALLOW_VERIFY(input.ranges()->size() == value.shape()->size() && IsWideAligned(input.ranges()));
    TALLOW_VERIFY(input.size_names()->size() == value.shape()->size());
    for (const schema::Range* range : *input.ranges()) {
      TALLOW_VERIFY(range->min() >= 0 && range->step() >= 1);
    }
  }
  for (const schema::Output* output : *method.outputs()) {
    TALLOW_VERIFY(output->value() < method.values()->size());
    const schema::Value& value = *method.values()->Get(output->value());
    TALLOW_VERIFY(method.buffers()->Get(value.buffer())->kind() == BufferKind::Output);
    TALLOW_VERIFY(output->size_names()->size() == value.shape()->size());
  }
  return {};
}

Status VerifyMethod(const schema::Program& program, const schema::Method& method,
                    Allowance& allowance, Diagnostic& diagnostic) {
  TALLOW_VERIFY(method.stages()->size() > 0 && allowance.Spend(method.sizes()->size()));
  StageBounds begin;
  for (uint32_t i = 0; i < method.stages()->size(); ++i) {
    const schema::Stage& stage = *method.stages()->Get(i);
    const StageVerifier verifier = {program,    method, allowance,
                                    diagnostic, begin,  StageBounds(stage)};
    TALLOW_TRY(verifier.Verify(stage, i == 0));
    begin = verifier.end;
  }
  TALLOW_VERIFY(begin.sizes == method.sizes()->size() && begin.buffers == method.buffers()->size());
  TALLOW_VERIFY(begin.values == method.values()->size() &&
                begin.instructions == method.instructions()->size());
  return VerifyInterface(method, diagnostic);
}

Status VerifyStateType(const schema::State& state, Allowance& allowance, Diagnostic& diagnostic) {
  TALLOW_VERIFY(state.other_names() == nullptr || allowance.Spend(state.other_names()->size()));
  if (state.shape() == nullptr) return {};
  TALLOW_VERIFY(state.type() < kTypeCount && state.shape()->size() <= kMaxRank &&
                IsWideAligned(state.shape()));
  const Tensor tensor = TypeOfState(state);
  TALLOW_VERIFY(IsValidShape(tensor.shape, tensor.type) && tensor.bytes() == state.bytes());
  return {};
}

// Callers go by the base body's inputs and outputs.
Status VerifyBodies(const schema::Program& program, Allowance& allowance, Diagnostic& diagnostic) {
  uint32_t previous = 0;
  for (const schema::Body* body : *program.bodies()) {
    TALLOW_VERIFY(body->method() >= previous && body->method() < program.methods()->size());
    previous = body->method();
    const schema::Method& base = *program.methods()->Get(body->method());
    const schema::Method& own = *body->code();
    TALLOW_TRY(VerifyMethod(program, own, allowance, diagnostic));
    TALLOW_VERIFY(own.inputs()->size() == base.inputs()->size() &&
                  own.outputs()->size() == base.outputs()->size());
    for (uint32_t i = 0; i < own.inputs()->size(); ++i)
      TALLOW_VERIFY(own.inputs()->Get(i)->mutated() == base.inputs()->Get(i)->mutated());
    const auto type_of = [](const schema::Method& method, uint32_t output) {
      return method.values()->Get(method.outputs()->Get(output)->value())->type();
    };
    for (uint32_t i = 0; i < own.outputs()->size(); ++i)
      TALLOW_VERIFY(type_of(own, i) == type_of(base, i));
  }
  return {};
}

}  // namespace

Status CheckAddressable(int64_t bytes, Diagnostic& diagnostic) {
  if (sizeof(void*) == 8 || bytes <= kMaxTensorBytes) return {};
  return TALLOW_FAIL(diagnostic, kOutOfMemory,
                     "cannot allocate a tensor of {} bytes"  //
                     TALLOW_CAUSE("with addresses of 32 bits, one may have 1 GiB")
                         TALLOW_FIX("use smaller inputs, or a shorter context"),
                     bytes);
}

Status VerifyProgram(const schema::Program& program, size_t own_bytes, size_t weight_bytes,
                     Diagnostic& diagnostic) {
  Allowance allowance = {own_bytes / 4};
  for (const schema::Blob* blob : *program.blobs()) {
    TALLOW_VERIFY(allowance.Spend(blob->data()->size() / 4));
    TALLOW_VERIFY(blob->backend() < program.backends()->size() && IsWideAligned(blob->data()));
  }
  for (const schema::State* state : *program.states()) {
    if (!kIsFirmware)
      TALLOW_TRY(CheckAddressable(static_cast<int64_t>(state->bytes()), diagnostic));
    TALLOW_VERIFY(state->bytes() <= static_cast<uint64_t>(kMaxTensorBytes));
    TALLOW_VERIFY(state->initial() == -1 ||
                  FitsWithin(state->initial(), state->bytes(), weight_bytes));
    if (!kIsFirmware) TALLOW_TRY(VerifyStateType(*state, allowance, diagnostic));
  }
  for (const schema::Method* method : *program.methods()) {
    TALLOW_TRY(VerifyMethod(program, *method, allowance, diagnostic));
  }
  if (kIsFirmware || program.bodies() == nullptr) return {};
  return VerifyBodies(program, allowance, diagnostic);
}

Status VerifyDebug(const schema::Debug& debug, size_t own_bytes, const schema::Program& program,
                   Diagnostic& diagnostic) {
  Allowance allowance = {own_bytes / 4};
  const auto count = [](const auto* list) {
    return kIsFirmware || list == nullptr ? 0 : list->size();
  };
  const uint32_t methods = program.methods()->size();
  TALLOW_VERIFY(debug.methods()->size() == methods &&
                count(debug.bodies()) == count(program.bodies()));
  for (uint32_t i = 0; i < methods + count(debug.bodies()); ++i) {
    const bool is_base = kIsFirmware || i < methods;
    const auto& instructions =
        *(is_base ? debug.methods()->Get(i) : debug.bodies()->Get(i - methods))->instructions();
    const schema::Method* code =
        is_base ? program.methods()->Get(i) : program.bodies()->Get(i - methods)->code();
    TALLOW_VERIFY(instructions.size() == code->instructions()->size());
    for (const schema::InstructionDebug* instruction : instructions) {
      TALLOW_VERIFY(allowance.Spend(View(instruction->handles()).size()));
      TALLOW_VERIFY(AllBelow(View(instruction->handles()), debug.origins()->size()));
    }
  }
  return {};
}

}  // namespace tallow
