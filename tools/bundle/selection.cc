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
  for (uint32_t id = 0; id < file.body_count(); ++id) {
    const Body body = file.body(id);
    const bool is_for_arm = HasAll(body.cpu_features, kArm64);
    if (!is_for_arm) x86_.Add(file.root(), *body.code);
    if (is_for_arm || body.cpu_features == 0) arm64_.Add(file.root(), *body.code);
    if (body.cpu_features == 0) others_.Add(file.root(), *body.code);
  }
}

void Selection::Parts::Add(const schema::Program& program, const schema::Method& code) {
  for (const schema::Instruction* instruction : *code.instructions()) {
    if (instruction->kind() == schema::InstructionKind::Delegate) {
      const schema::Blob& blob = *program.blobs()->Get(instruction->target());
      if (program.backends()->Get(blob.backend())->str() == xnnpack::kBackend.name)
        xnnpack_nodes |= NodesOf(View(blob.data()));
    }
    if (instruction->kind() != schema::InstructionKind::Kernel) continue;
    const Operator* op = FindOperator(program.operators()->Get(instruction->target())->str());
    if (op == nullptr) continue;  // it is a plugin's
    operators.insert(IdentifierOf(*op));
    const Span<const uint32_t> outputs = View(instruction->outputs());
    if (outputs.empty()) continue;
    const auto type = static_cast<DType>(code.values()->Get(outputs[0])->type());
    // Which of these accepts depends on the device and the shapes.
    for (const FastKernel* kernel : simd::kFastKernels) {
      if (kernel->Serves(*op) && Contains(kernel->types, type)) kernels.insert(kernel);
    }
  }
}

std::string Selection::Header() const {
  const std::string x86 = x86_.Definitions();
  const std::string arm64 = arm64_.Definitions();
  const std::string others = others_.Definitions();
  if (x86 == others && arm64 == others) return Text("// ", kMark, "\n", others);
  return Text("// ", kMark, "\n#if defined(__x86_64__)\n", x86, "#elif defined(__aarch64__)\n",
              arm64, "#else\n", others, "#endif\n");
}

std::string Selection::Parts::Definitions() const {
  std::string text = "#define TALLOW_SELECTED_OPERATORS";
  for (const std::string& identifier : operators) text += Text(" \\\n  &ops::", identifier, ",");
  text += "\n#define TALLOW_SELECTED_KERNELS";
#define TALLOW_ENTRY(name) {&simd::k##name, #name},
  const std::pair<const FastKernel*, const char*> entries[] = {TALLOW_SIMD_KERNELS(TALLOW_ENTRY)};
#undef TALLOW_ENTRY
  for (const auto& [kernel, name] : entries) {
    if (kernels.count(kernel) != 0) text += Text(" \\\n  &simd::k", name, ",");
  }
  return text + Text("\n#define TALLOW_SELECTED_BACKENDS",
                     xnnpack_nodes != 0 ? " &xnnpack::kBackend," : "",
                     "\n#define TALLOW_SELECTED_XNNPACK_NODES ", xnnpack_nodes, "U\n");
}

}  // namespace tallow::bundle
