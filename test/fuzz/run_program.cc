#include <cstring>
#include <filesystem>
#include <iterator>

#include "api/report/report.h"
#include "bindings/c/handles.h"
#include "test/fuzz/fuzzers.h"
#include "test/test_model.h"

namespace tallow::fuzz {
namespace {

constexpr uint64_t kMemoryLimit = 32 << 20;
constexpr uint64_t kSeed = 0;
constexpr size_t kMostInputBytes = 1 << 18;

bool Succeeded(tallow_error* error) {
  if (error != nullptr && std::strstr(tallow_error_message(error), "\n  fix:") == nullptr)
    std::abort();
  tallow_error_free(error);
  return error == nullptr;
}

// The variants have the example's sizes, the least ones, and larger ones.
void RunMethod(tallow_executor* executor, const schema::Method& method, uint32_t variant) {
  std::vector<File> memory;
  std::vector<tallow_tensor> inputs;
  for (uint32_t i = 0; i < method.inputs()->size() && i < 64; ++i) {
    Tensor tensor = {nullptr, static_cast<DType>(method.values()->Get(i)->type()), {}};
    for (const schema::Range* range : *method.inputs()->Get(i)->ranges()) {
      const bool grows = variant == 2 && (range->max() < 0 || range->max() > range->example());
      const uint64_t size = variant == 1 ? range->min() : range->example();
      tensor.shape.Append(static_cast<int64_t>(size + (grows ? range->step() : 0)));
    }
    if (!IsValidShape(tensor.shape, tensor.type) || tensor.bytes() > kMostInputBytes) return;
    tensor.data = memory.emplace_back(tensor.bytes() + kTensorPadding).data();
    Fill(tensor, variant);
    inputs.push_back(ExportTensor(tensor));
  }
  std::vector<tallow_tensor> outputs(method.outputs()->size());
  if (!Succeeded(tallow_executor_run(executor, method.name()->c_str(), inputs.data(), inputs.size(),
                                     outputs.data(), outputs.size())))
    return;
  for (const tallow_tensor& output : outputs) tallow_tensor_free(output.data);
}

void CopyStates(const tallow_program* program, tallow_executor* executor) {
  tallow_tensor_info info = {};
  for (size_t i = 0; i < 3 && Succeeded(tallow_program_state(program, i, &info)); ++i) {
    tallow_tensor copy = {};
    if (!Succeeded(tallow_executor_get_state(executor, info.name, &copy))) continue;
    Succeeded(tallow_executor_set_state(executor, info.name, &copy));
    tallow_tensor_free(copy.data);
  }
}

// As docs/file-format.md says: each header, name and tensor is a piece.
File WithStateChecksum(Bytes file) {
  uint64_t checksum = 0;
  size_t at = 0;
  const auto take = [&](uint64_t bytes) {
    if (!FitsWithin(at, bytes, file.size())) return false;
    const uint64_t both[] = {checksum, Checksum({file.data() + at, bytes})};
    checksum = Checksum(BytesOf(&both));
    at += bytes;
    return true;
  };
  for (bool goes_on = take(24); goes_on && take(16);) {
    uint64_t sizes[2] = {};
    std::memcpy(sizes, file.data() + at - sizeof(sizes), sizeof(sizes));
    goes_on = take(sizes[0]) && take(sizes[1]);
  }
  File repaired(file.data(), file.data() + at);
  const Bytes end = BytesOf(&checksum);
  repaired.insert(repaired.end(), end.begin(), end.end());
  return repaired;
}

void LoadAndRun(Bytes file, const char* cache_dir, uint32_t variants) {
  const tallow_program_options loading = {sizeof(loading), nullptr, 0, cache_dir, 0};
  tallow_program* program = nullptr;
  if (!Succeeded(tallow_program_load_buffer(file.data(), file.size(), &loading, &program))) return;
  const tallow_executor_options options = {sizeof(options), 1,      nullptr,
                                           kMemoryLimit,    &kSeed, TALLOW_CPU};
  tallow_executor* executor = nullptr;
  if (Succeeded(tallow_executor_create(program, &options, &executor))) {
    const Deadline deadline([&] { tallow_executor_cancel(executor); });
    const auto& methods = *program->program->root().methods();
    for (uint32_t i = 0; i < std::min(methods.size(), 3U) * variants; ++i)
      RunMethod(executor, *methods[i / variants], i % variants);
    CopyStates(program, executor);
    Succeeded(tallow_executor_trim(executor));
  }
  tallow_executor_free(executor);
  tallow_program_free(program);
}

struct Cached {
  explicit Cached(const std::string& name)
      : model(test::ReadFile("test/formats/version_1_" + name + ".tlw")),
        folder(std::filesystem::temp_directory_path() / ("tallow-fuzz-" + name)) {
    std::filesystem::remove_all(folder);
    LoadAndRun(model, folder.c_str(), 1);
    path = std::filesystem::directory_iterator(folder)->path();
    cache = test::ReadFile(path);
  }

  File model;
  std::filesystem::path folder;
  std::filesystem::path path;
  File cache;
};

void RepairChecksums(File& cache) {
  PackedHeader header = ReadPackedHeader(cache);
  if (cache.size() < sizeof(header)) return;
  if (header.count > (cache.size() - sizeof(header)) / sizeof(PackedRecord)) return;
  auto* records = reinterpret_cast<PackedRecord*>(cache.data() + sizeof(header));
  for (PackedRecord& record : Span<PackedRecord>(records, header.count)) {
    if (FitsWithin(record.offset, record.bytes, cache.size()))
      record.checksum = QuickChecksum({cache.data() + record.offset, record.bytes});
  }
  header.index_checksum = QuickChecksum(BytesOf(records, header.count));
  std::memcpy(cache.data(), &header, sizeof(header));
}

}  // namespace

void RunProgram(Bytes file) {
  // Half of the files lie as they would in an APK.
  const size_t shift = QuickChecksum(file) % 2 * 4;
  File copy(shift + file.size());
  std::copy(file.begin(), file.end(), copy.data() + shift);
  LoadAndRun({copy.data() + shift, file.size()}, nullptr, 3);
  try {
    report::Dump(report::Describe(file, false));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a refusal is no finding
  }
}

void LoadState(Bytes file) {
  tallow_program* program = nullptr;
  tallow_executor* executor = nullptr;
  const tallow_executor_options options = {sizeof(options), 1,      nullptr,
                                           kMemoryLimit,    &kSeed, TALLOW_CPU};
  if (!Succeeded(tallow_program_load("test/formats/version_3_state.tlw", nullptr, &program)) ||
      !Succeeded(tallow_executor_create(program, &options, &executor)))
    std::abort();
  const File repaired = WithStateChecksum(file);
  for (const Bytes contents : {file, Bytes(repaired)}) {
    if (Succeeded(tallow_executor_load_state(executor, PathOf(contents).c_str())))
      RunMethod(executor, *program->program->root().methods()->Get(0), 0);
  }
  tallow_executor_free(executor);
  tallow_program_free(program);
}

void RunWithCache(Bytes changes) {
  static const Cached kModels[] = {Cached("fused"), Cached("int8"), Cached("int8_xnnpack"),
                                   Cached("int4"), Cached("xnnpack")};
  if (changes.empty()) return;
  const Cached& real = kModels[changes[0] % std::size(kModels)];
  File cache = real.cache;
  for (size_t at = 1; at + 4 <= changes.size() && cache.size() >= 64; at += 4) {
    const uint8_t kind = changes[at] % 8;
    const size_t place = changes[at + 1] + size_t{256} * changes[at + 2];
    // Mostly whole words of the index.
    uint8_t* target =
        &cache[place % (std::min<size_t>(cache.size(), kind < 6 ? 1024 : SIZE_MAX) / 8) * 8];
    int64_t word = 0;
    std::memcpy(&word, target, sizeof(word));
    word = kind % 2 == 0 ? Random(changes[at + 3]).Near(word)
                         : word ^ int64_t{changes[at + 3]} << place % 48;
    std::memcpy(target, &word, sizeof(word));
    if (kind == 7) cache.resize(cache.size() * changes[at + 3] / 255);
  }
  if (changes[0] < 240) RepairChecksums(cache);
  test::WriteFile(real.path, cache);
  LoadAndRun(real.model, real.folder.c_str(), 1);
}

}  // namespace tallow::fuzz
