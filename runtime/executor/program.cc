#include "runtime/executor/program.h"

#include <cstring>
#include <utility>

#include "runtime/executor/flatbuffer.h"

namespace tallow {
namespace {

template <typename Named>
const Named* FindByName(Span<const Named* const> table, const char* name) {
  for (const Named* entry : table) {
    if (std::strcmp(entry->name, name) == 0) return entry;
  }
  return nullptr;
}

}  // namespace

Status Program::Load(Bytes file, const Registry& registry, Allocator& allocator,
                     Diagnostic& diagnostic, Owned<Program>* program) {
  TALLOW_TRY(LoadUnchecked(file, registry, allocator, diagnostic, program));
  const Status status = CheckWeights((*program)->file_.container(), diagnostic);
  if (!status.ok()) program->reset();
  return status;
}

Status Program::LoadUnchecked(Bytes file, const Registry& registry, Allocator& allocator,
                              Diagnostic& diagnostic, Owned<Program>* program) {
  Owned<Program> loaded;
  TALLOW_TRY(New<Program>(allocator, diagnostic, &loaded, Key(), registry));
  TALLOW_TRY(loaded->file_.Open(file, allocator, diagnostic));
  TALLOW_TRY(loaded->Link(allocator, diagnostic));
  *program = std::move(loaded);
  return {};
}

Status Program::Link(Allocator& allocator, Diagnostic& diagnostic) {
  TALLOW_TRY(operators_.Reset(allocator, root().operators()->size(), diagnostic));
  if (kIsFirmware) {
    for (uint32_t i = 0; i < operators_.size(); ++i) TALLOW_TRY(LinkOperator(i, diagnostic));
    return root().blobs()->size() == 0 ? Status()
                                       : LinkBlob(*root().blobs()->Get(0), allocator, diagnostic);
  }
  Array<Verdict> blobs;
  TALLOW_TRY(blobs.Reset(allocator, root().blobs()->size(), diagnostic));
  TALLOW_TRY(stores_.Reset(allocator, root().backends()->size(), diagnostic));
  TALLOW_TRY(is_linked_.Reset(allocator, file_.body_count(), diagnostic));
  for (uint32_t method = 0; method < root().methods()->size(); ++method) {
    Status status;
    bool has_body = false;
    const bool is_fatal = file_.OfferBodies(method, [&](const Body& body) {
      status = LinkBody(*body.code, {blobs.data(), blobs.size()}, allocator, diagnostic);
      is_linked_[body.id] = status.ok() ? 1 : 0;
      has_body |= status.ok();
      return !status.ok() && !IsUnavailable(status);
    });
    if (is_fatal || !has_body) return status;
  }
  return {};
}

Status Program::LinkBody(const schema::Method& code, Span<Verdict> blobs, Allocator& allocator,
                         Diagnostic& diagnostic) {
  for (const schema::Instruction* instruction : *code.instructions()) {
    const uint32_t target = instruction->target();
    if (instruction->kind() == schema::InstructionKind::Kernel)
      TALLOW_TRY(LinkOperator(target, diagnostic));
    if (instruction->kind() != schema::InstructionKind::Delegate ||
        blobs[target] == Verdict::kAccepted)
      continue;
    if (std::exchange(blobs[target], Verdict::kRefused) == Verdict::kRefused)
      return TALLOW_FAIL(diagnostic, kDelegateFailed, "a delegate has refused a part of the model");
    TALLOW_TRY(LinkBlob(*root().blobs()->Get(target), allocator, diagnostic));
    blobs[target] = Verdict::kAccepted;
  }
  return {};
}

Status Program::LinkOperator(uint32_t index, Diagnostic& diagnostic) {
  const char* name = root().operators()->Get(index)->c_str();
  if (operators_[index] == nullptr) operators_[index] = FindByName(registry_.operators, name);
  if (operators_[index] != nullptr) return {};
  return TALLOW_FAIL(
      diagnostic, kMissingOperator,
      "the model needs the operator '{}', which this runtime lacks"  //
      TALLOW_CAUSE(
          "it is a custom operator, the runtime was built for other models, or a newer Tallow "
          "compiled this one")
          TALLOW_FIX("load the model with its plugin, add it to tallow select, or upgrade Tallow"),
      name);
}

Status Program::LinkBlob(const schema::Blob& blob, Allocator& allocator, Diagnostic& diagnostic) {
  const char* name = root().backends()->Get(blob.backend())->c_str();
  const Backend* backend = kIsFirmware ? nullptr : FindByName(registry_.backends, name);
  if (backend == nullptr) {
    return TALLOW_FAIL(
        diagnostic, kMissingOperator,
        "the model needs the delegate '{}', which this runtime lacks"  //
        TALLOW_CAUSE("it is in a plugin, or this build leaves it out, as firmware does")
            TALLOW_FIX("load its plugin, or compile the model with --delegate none"),
        name);
  }
  Owned<BackendStore>& store = stores_[blob.backend()];
  if (store == nullptr) TALLOW_TRY(backend->open(*backend, *this, allocator, diagnostic, &store));
  return store->Verify(View(blob.data()), diagnostic);
}

bool Program::UsesGpu(const Body& body) const {
  const auto& instructions = *body.code->instructions();
  return std::any_of(instructions.begin(), instructions.end(),
                     [&](const schema::Instruction* own) { return IsOnGpu(*own); });
}

bool Program::IsOnGpu(const schema::Instruction& instruction) const {
  if (instruction.kind() != schema::InstructionKind::Delegate) return false;
  const uint32_t index = root().blobs()->Get(instruction.target())->backend();
  const Backend* backend = FindByName(registry_.backends, root().backends()->Get(index)->c_str());
  return backend != nullptr && backend->is_gpu;
}

const void* Program::Find(uint64_t offset, uint64_t bytes) const {
  const Bytes section = file_.container().sections[schema::kWeightSection];
  return FitsWithin(offset, bytes, section.size()) ? section.data() + offset : nullptr;
}

}  // namespace tallow
