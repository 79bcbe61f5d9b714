#include "tasks/model.h"

namespace tallow::tasks {
namespace {

constexpr int kSettingsVersion = 1;

template <typename T>
tallow_tensor View(Span<const T> numbers, int32_t type, std::initializer_list<int64_t> sizes) {
  tallow_tensor tensor = {const_cast<T*>(numbers.data()),
                          numbers.size() * sizeof(T),
                          type,
                          static_cast<int32_t>(sizes.size()),
                          {},
                          nullptr};
  std::copy(sizes.begin(), sizes.end(), tensor.sizes);
  return tensor;
}

}  // namespace

void Check(tallow_error* error) {
  const std::unique_ptr<tallow_error, void (*)(tallow_error*)> owner(error, tallow_error_free);
  if (error != nullptr)
    throw Failure(static_cast<Error>(tallow_error_code(error)), tallow_error_message(error));
}

std::string_view MetadataOf(const tallow_program* program, std::string_view key) {
  tallow_program_info info = {};
  Check(tallow_program_describe(program, &info));
  for (size_t i = 0; i < info.metadata_count; ++i) {
    tallow_metadata entry = {};
    Check(tallow_program_metadata(program, i, &entry));
    if (entry.key == key) return {entry.value, entry.value_size};
  }
  return {};
}

void RefuseSettings(std::string_view reason) {
  throw Failure(Error::kDamagedFile, Text("the model's settings are wrong: ", reason),
                "they were not written by compile_pretrained", "compile the model again");
}

tallow_tensor ViewOf(Span<const int64_t> numbers, std::initializer_list<int64_t> sizes) {
  return View(numbers, TALLOW_INT64, sizes);
}

tallow_tensor ViewOf(Span<const float> numbers, std::initializer_list<int64_t> sizes) {
  return View(numbers, TALLOW_FLOAT32, sizes);
}

Model::Model(const tallow_program* program, std::string_view task, int threads, int64_t device,
             const tallow_executor* threads_of)
    : program_(program), device_(device) {
  const std::string_view text = MetadataOf(program, "tallow.task");
  if (text.empty()) {
    throw Failure(Error::kBadCall, Text("this model cannot ", task),
                  "it has no tokenizer and no settings, as it was compiled for tensors alone",
                  "make one with: tallow-pretrained NAME_OR_FOLDER -o model.tlw");
  }
  settings_ = ParseJson(text);
  if (settings_.at("version") > kSettingsVersion) {
    throw Failure(Error::kNewerFile, "the model has settings that this Tallow lacks",
                  "a newer Tallow compiled it",
                  "upgrade Tallow, or compile the model with this version");
  }
  if (const std::string own = settings_.at("task"); own != task) {
    throw Failure(Error::kBadCall, Text("this model cannot ", task),
                  Text("it was made to ", own.substr(0, 20)),
                  "use it for that, or take another model");
  }
  const tallow_executor_options options = {sizeof(options), threads, threads_of, 0,
                                           nullptr,         device};
  tallow_executor* executor = nullptr;
  Check(tallow_executor_create(program, &options, &executor));
  executor_.reset(executor);
}

size_t Model::Count(const char* key, size_t least, size_t most) const {
  const double count = MemberOr(settings_, key, 0.0);
  if (count < static_cast<double>(least) || count > static_cast<double>(most))
    RefuseSettings(Text(key, " is not from ", least, " to ", most));
  return static_cast<size_t>(count);
}

size_t Model::ResultWidth(const char* method) const {
  tallow_tensor_info info = {};
  Check(tallow_program_output(program_, method, 0, &info));
  const int64_t width = info.rank > 0 ? info.sizes[info.rank - 1] : 0;
  if (info.type != TALLOW_FLOAT32 || width < 1 || width > 1 << 22)
    RefuseSettings(Text("the method ", method, " gives another result"));
  return static_cast<size_t>(width);
}

void Model::Run(const char* method, std::initializer_list<tallow_tensor> inputs) {
  CheckNotCancelled();
  Check(tallow_executor_run(executor(), method, inputs.begin(), inputs.size(), nullptr, 0));
}

Span<float> Model::Run(const char* method, std::initializer_list<tallow_tensor> inputs,
                       size_t count) {
  CheckNotCancelled();
  result_.resize(count + TALLOW_PADDING / sizeof(float));
  tallow_tensor result = ViewOf(result_, {});
  Check(tallow_executor_run(executor(), method, inputs.begin(), inputs.size(), &result, 1));
  return {result_.data(), count};
}

void Model::Cancel() {
  is_cancelled_ = true;
  tallow_executor_cancel(executor());
}

void Model::CheckNotCancelled() const {
  if (is_cancelled_)
    throw Failure(Error::kCancelled, "the call was cancelled", "the caller cancelled it",
                  "call again to get a result");
}

}  // namespace tallow::tasks
