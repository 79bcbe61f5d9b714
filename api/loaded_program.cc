#include "api/loaded_program.h"

#include <algorithm>
#include <cstring>

#include "api/packer_sources.h"
#include "kernels/cpu/features.h"
#include "runtime/executor/size_arithmetic.h"
#include "runtime/executor/verifier.h"
#include "runtime/platform/fresh_seed.h"
#include "runtime/platform/heap.h"

namespace tallow {
namespace {

uint64_t HashOfPath(const char* path) {
  os::Path full;
  if (path == nullptr || !os::FullPath(path, full)) return 0;
  return QuickChecksum(BytesOf(&full[0], std::strlen(full)));
}

Status OpenStore(LoadedProgram& owner, const char* path, const tallow_program_options& options,
                 Diagnostic& diagnostic) {
  constexpr uint64_t kDefaultCacheBytes = uint64_t{2} << 30;
  const Container& container = owner.program->file().container();
  TALLOW_TRY(New<PackedWeights>(Heap(), diagnostic, &owner.packed,
                                container.sections[schema::kWeightSection], &owner.file));
  owner.program->set_packed_store(owner.packed.get());
  if (options.cache_dir == nullptr) return {};
  const int64_t packers[] = {kPackerSources, simd::Cpu()};
  return owner.packed->UseCache(
      {options.cache_dir, options.cache_size != 0 ? options.cache_size : kDefaultCacheBytes,
       BytesOf(&container.checksums), BytesOf(&packers), HashOfPath(path)},
      diagnostic);
}

const char* MethodName(const char* method) { return method != nullptr ? method : "forward"; }

template <typename Port>
tallow_tensor_info Describe(const schema::Method& method, const Port& port, uint32_t value_id) {
  const schema::Value& value = *method.values()->Get(value_id);
  tallow_tensor_info info = {port.name()->c_str(), value.type(),      0, {},
                             port.scale(),         port.zero_point(), 0};
  for (const uint32_t id : *value.shape()) {
    const schema::Size& size = *method.sizes()->Get(id);
    info.sizes[info.rank++] = size.op() == schema::SizeOp::Constant ? ConstantOf(size) : -1;
  }
  return info;
}

template <typename Table>
Status EntryAt(const flatbuffers::Vector<flatbuffers::Offset<Table>>* list, size_t index,
               const char* what, Diagnostic& diagnostic, const Table** entry) {
  if (list == nullptr || index >= list->size())
    return TALLOW_FAIL(diagnostic, kBadCall, "the model has no {} number {}", what, index);
  *entry = list->Get(static_cast<uint32_t>(index));
  return {};
}

}  // namespace

Status LoadedProgram::Load(const char* path, const tallow_program_options& options,
                           Diagnostic& diagnostic) {
  if (!file.bytes().empty()) bytes = file.bytes();
  TALLOW_TRY(plugin_registry.Assemble({options.plugins, options.plugin_count}, diagnostic));
  const Status status =
      Program::LoadUnchecked(bytes, plugin_registry.registry(), Heap(), diagnostic, &program);
  if (!status.ok() && path != nullptr) diagnostic.Append("\n  file:  {}", path);
  TALLOW_TRY(status);
  return OpenStore(*this, path, options, diagnostic);
}

Status LoadedProgram::CheckUnchanged(Diagnostic& diagnostic) const {
  const auto is_intact = [&] {
    const Container& loaded = program->file().container();
    Container now;
    Diagnostic ignored;
    if (!OpenContainer(bytes, ignored, &now).ok()) return false;
    const bool is_sound =
        std::equal(std::begin(now.checksums), std::end(now.checksums), loaded.checksums) &&
        CheckEveryByte(bytes, now, ignored).ok();
    file.Release(bytes);
    return is_sound;
  };
  if (watch.Holds(is_intact)) return packed->CheckCacheUnchanged(diagnostic);
  return TALLOW_FAIL(diagnostic, kDamagedFile,
                     "the model's file has been written to since it was loaded"  //
                     TALLOW_CAUSE("something has overwritten it in place, as cp does") TALLOW_FIX(
                         "load it again; to update a model in use, rename a new file over it"));
}

Status LoadedProgram::CheckWeights(Diagnostic& diagnostic) const {
  if (has_sound_weights) return {};
  if (const uint64_t stamp = watch.stamp(); !packed->KnowsToBeSound(stamp)) {
    const Container& container = program->file().container();
    const Status status = tallow::CheckWeights(container, diagnostic);
    file.Release(container.sections[schema::kWeightSection]);
    TALLOW_TRY(status);
    packed->NoteSound(stamp);
  }
  has_sound_weights = true;
  return {};
}

Status LoadedProgram::Start(Session& session, const tallow_executor_options& options,
                            const Session* partner, Diagnostic& diagnostic) const {
  TALLOW_TRY(CheckUnchanged(diagnostic));
  TALLOW_TRY(CheckWeights(diagnostic));
  if (options.memory_limit != 0) session.LimitMemory(options.memory_limit);
  session.AskForDevice(options.device, bytes);
  TALLOW_TRY(session.Start(options.threads, diagnostic, partner));
  session.executor().Seed(options.seed != nullptr ? *options.seed : FreshSeed());
  return {};
}

Status LoadedProgram::Run(Session& session, const char* method, Span<const tallow_tensor> inputs,
                          Span<tallow_tensor> outputs, Diagnostic& diagnostic) const {
  TALLOW_TRY(session.Run(MethodName(method), inputs, outputs, diagnostic,
                         [&] { return CheckUnchanged(diagnostic); }));
  packed->Save();
  return {};
}

Status LoadedProgram::FindMethod(const char* name, Diagnostic& diagnostic,
                                 const schema::Method** method) const {
  TALLOW_TRY(CheckUnchanged(diagnostic));
  uint32_t index = 0;
  TALLOW_TRY(program->file().FindMethod(MethodName(name), diagnostic, &index));
  *method = program->root().methods()->Get(index);
  return {};
}

Status LoadedProgram::Count(Diagnostic& diagnostic, tallow_program_info* info) const {
  TALLOW_TRY(CheckUnchanged(diagnostic));
  const schema::Program& root = program->root();
  *info = {root.methods()->size(), root.metadata() != nullptr ? root.metadata()->size() : 0,
           root.states()->size()};
  return {};
}

Status LoadedProgram::NameMethod(size_t index, Diagnostic& diagnostic, const char** name) const {
  TALLOW_TRY(CheckUnchanged(diagnostic));
  const schema::Method* method = nullptr;
  TALLOW_TRY(EntryAt(program->root().methods(), index, "method", diagnostic, &method));
  *name = method->name()->c_str();
  return {};
}

Status LoadedProgram::DescribeMetadata(size_t index, Diagnostic& diagnostic,
                                       tallow_metadata* entry) const {
  TALLOW_TRY(CheckUnchanged(diagnostic));
  const schema::Asset* asset = nullptr;
  TALLOW_TRY(EntryAt(program->root().metadata(), index, "metadata", diagnostic, &asset));
  *entry = {asset->name()->c_str(), asset->text()->c_str(), asset->text()->size()};
  return {};
}

Status LoadedProgram::DescribeState(size_t index, Diagnostic& diagnostic,
                                    tallow_tensor_info* info) const {
  TALLOW_TRY(CheckUnchanged(diagnostic));
  const schema::State* state = nullptr;
  TALLOW_TRY(EntryAt(program->root().states(), index, "state", diagnostic, &state));
  const Tensor tensor = TypeOfState(*state);
  *info = {
      state->name()->c_str(),         static_cast<int32_t>(tensor.type), tensor.rank(), {}, 0, 0,
      state->is_replaceable() ? 0 : 1};
  std::copy(tensor.shape.begin(), tensor.shape.end(), info->sizes);
  return {};
}

Status LoadedProgram::DescribePort(bool is_input, const char* name, size_t index,
                                   Diagnostic& diagnostic, tallow_tensor_info* info) const {
  const schema::Method* method = nullptr;
  TALLOW_TRY(FindMethod(name, diagnostic, &method));
  const size_t count = is_input ? method->inputs()->size() : method->outputs()->size();
  if (index >= count) {
    return TALLOW_FAIL(diagnostic, kBadCall, "method '{}' has {} {}(s), so none has the index {}",
                       MethodName(name), count, is_input ? "input" : "output", index);
  }
  const auto i = static_cast<uint32_t>(index);
  if (is_input) {
    *info = Describe(*method, *method->inputs()->Get(i), i);
    info->is_mutated = method->inputs()->Get(i)->mutated() ? 1 : 0;
  } else {
    *info = Describe(*method, *method->outputs()->Get(i), method->outputs()->Get(i)->value());
  }
  return {};
}

}  // namespace tallow
