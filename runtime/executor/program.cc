#include "runtime/executor/program.h"

#include <cstring>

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
  for (uint32_t i = 0; i < operators_.size(); ++i) {
    const char* name = root().operators()->Get(i)->c_str();
    operators_[i] = FindByName(registry_.operators, name);
    if (operators_[i] == nullptr) {
      return TALLOW_FAIL(
          diagnostic, kMissingOperator,
          "the model needs the operator '{}', which this runtime lacks"  //
          TALLOW_CAUSE(
              "it is a custom operator, the runtime was built for other models, or a newer Tallow "
              "compiled this one")
              TALLOW_FIX(
                  "load the model with its plugin, add it to tallow select, or upgrade Tallow"),
          name);
    }
  }
  TALLOW_TRY(stores_.Reset(allocator, root().backends()->size(), diagnostic));
  for (uint32_t i = 0; i < stores_.size(); ++i) {
    const char* name = root().backends()->Get(i)->c_str();
    const Backend* backend = FindByName(registry_.backends, name);
    if (backend == nullptr) {
      return TALLOW_FAIL(
          diagnostic, kMissingOperator,
          "the model needs the delegate '{}', which this runtime lacks"  //
          TALLOW_CAUSE("it is in a plugin, or this build leaves it out, as firmware does")
              TALLOW_FIX("load its plugin, or compile the model with --delegate none"),
          name);
    }
    TALLOW_TRY(backend->open(*backend, *this, allocator, diagnostic, &stores_[i]));
  }
  for (const schema::Blob* blob : *root().blobs()) {
    TALLOW_TRY(stores_[blob->backend()]->Verify(View(blob->data()), diagnostic));
  }
  return {};
}

const void* Program::Find(uint64_t offset, uint64_t bytes) const {
  const Bytes section = file_.container().sections[schema::kWeightSection];
  return FitsWithin(offset, bytes, section.size()) ? section.data() + offset : nullptr;
}

}  // namespace tallow
