#include "tools/bundle/selection.h"

#include "api/report/report.h"
#include "compiler/ir/failure.h"
#include "delegates/xnnpack/backend/backend.h"
#include "kernels/cpu/fast_kernels.h"
#include "runtime/executor/flatbuffer.h"
#include "schema/xnnpack_graph_generated.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/bundle.h"

namespace tallow::bundle {
namespace {

using compiler::Text;

uint64_t NodesOf(Bytes blob) {
  const auto* graph =
      VerifiedRoot<schema::xnnpack::Graph>(blob, schema::xnnpack::GraphIdentifier());
  if (graph == nullptr)
    throw compiler::Failure::Usual(Error::kDamagedFile, "a blob of the model is malformed");
  uint64_t nodes = 0;
  for (const schema::xnnpack::Node* node : *graph->nodes()) {
    if (node->op() <= schema::xnnpack::Op::MAX)
      nodes |= uint64_t{1} << static_cast<int>(node->op());
  }
  return nodes;
}

}  // namespace

void Selection::Add(Bytes model) {
  ProgramFile file;
  report::OpenModel(model, false, file);
  const schema::Program& program = file.root();
  for (const schema::Blob* blob : *program.blobs()) {
    if (program.backends()->Get(blob->backend())->str() == xnnpack::kBackend.name)
      xnnpack_nodes_ |= NodesOf(View(blob->data()));
  }
  for (const schema::Method* method : *program.methods()) {
    for (const schema::Instruction* instruction : *method->instructions()) {
      if (instruction->kind() != schema::InstructionKind::Kernel) continue;
      const Operator* op = FindOperator(program.operators()->Get(instruction->target())->str());
      if (op == nullptr) continue;  // it is a plugin's
      operators_.insert(IdentifierOf(*op));
      const Span<const uint32_t> outputs = View(instruction->outputs());
      if (outputs.empty()) continue;
      const auto type = static_cast<DType>(method->values()->Get(outputs[0])->type());
      // Which of these accepts depends on the device and the shapes.
      for (const FastKernel* kernel : simd::kFastKernels) {
        if (kernel->Serves(*op) && Contains(kernel->types, type)) kernels_.insert(kernel);
      }
    }
  }
}

std::string Selection::Header() const {
  std::string text = Text("// ", kMark, "\n#define TALLOW_SELECTED_OPERATORS");
  for (const std::string& identifier : operators_) text += Text(" \\\n  &ops::", identifier, ",");
  text += "\n#define TALLOW_SELECTED_KERNELS";
#define TALLOW_ENTRY(name) {&simd::k##name, #name},
  const std::pair<const FastKernel*, const char*> entries[] = {TALLOW_SIMD_KERNELS(TALLOW_ENTRY)};
#undef TALLOW_ENTRY
  for (const auto& [kernel, name] : entries) {
    if (kernels_.count(kernel) != 0) text += Text(" \\\n  &simd::k", name, ",");
  }
  return text + Text("\n#define TALLOW_SELECTED_BACKENDS",
                     xnnpack_nodes_ != 0 ? " &xnnpack::kBackend," : "",
                     "\n#define TALLOW_SELECTED_XNNPACK_NODES ", xnnpack_nodes_, "U\n");
}

}  // namespace tallow::bundle
