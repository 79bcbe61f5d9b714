#include "tools/bundle/base_body.h"

#include "api/report/memory.h"
#include "compiler/emit/emit.h"
#include "schema/editable_program_generated.h"

namespace tallow::bundle {
namespace {

// The compiler puts what the base body uses first, in each list and each section.
struct Extents {
  explicit Extents(const schema::Program& program) {
    for (const schema::State* state : *program.states()) {
      if (state->initial() >= 0) weights = std::max(weights, state->initial() + state->bytes());
    }
    for (const schema::Method* method : *program.methods()) {
      const report::Sizes sizes = report::FixedSizes(*method);
      for (const schema::Buffer* buffer : *method->buffers()) {
        if (buffer->kind() < schema::BufferKind::Weight) continue;
        uint64_t& end = buffer->kind() == schema::BufferKind::Weight ? weights : wide_constants;
        end = std::max(end, buffer->location() + sizes[buffer->bytes()].value_or(0));
      }
      for (const schema::Instruction* instruction : *method->instructions()) {
        if (instruction->kind() == schema::InstructionKind::Kernel)
          operators = std::max(operators, instruction->target() + 1);
        has_delegate |= instruction->kind() == schema::InstructionKind::Delegate;
      }
    }
  }

  uint64_t weights = 0;
  uint64_t wide_constants = 0;
  uint32_t operators = 0;
  bool has_delegate = false;
};

}  // namespace

std::vector<uint8_t> KeepBaseBody(const ProgramFile& file) {
  const Bytes* old = file.container().sections;
  const Extents extents(file.root());
  const auto program = editable::UnPackProgram(old[schema::kProgramSection].data());
  program->bodies.clear();
  program->metadata.clear();
  program->operators.resize(extents.operators);
  if (!extents.has_delegate) {
    program->backends.clear();
    program->blobs.clear();
  }
  for (const auto& method : program->methods) method->signature.clear();  // only Python reads it
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(editable::Program::Pack(builder, program.get()));

  compiler::Sections sections;
  sections.oldest_reader = file.container().format_version;
  sections.program.assign(builder.GetBufferPointer(),
                          builder.GetBufferPointer() + builder.GetSize());
  const auto first = [](Bytes section, uint64_t bytes) {
    return compiler::Data{nullptr, {section.data(), std::min<size_t>(bytes, section.size())}};
  };
  sections.weights.Add(first(old[schema::kWeightSection], extents.weights));
  sections.wide_constants.Add(first(old[schema::kWideConstantSection], extents.wide_constants));
  return Assemble(sections);
}

}  // namespace tallow::bundle
