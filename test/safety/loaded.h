// A released file behind the C ABI, with inputs of its example's shapes.
#pragma once

#include "bindings/c/handles.h"
#include "test/test_model.h"

namespace tallow::test {

inline constexpr const char* kReleased[] = {"bf16",         "fused", "int4",   "int8",
                                            "int8_xnnpack", "none",  "xnnpack"};

inline std::string PathOf(const std::string& name) {
  return "test/formats/version_1_" + name + ".tlw";
}

// A call's result: 0 or an error's number.
inline int Code(tallow_error* error) {
  const int code = tallow_error_code(error);
  if (error != nullptr) {
    EXPECT_THAT(tallow_error_message(error), testing::HasSubstr("\n  fix:"));
  }
  tallow_error_free(error);
  return code;
}

constexpr int CodeOf(Error error) { return static_cast<int>(error); }

struct Loaded {
  Loaded() = default;
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() {
    tallow_executor_free(executor);
    tallow_program_free(program);
  }

  int Load(const std::string& path, const char* cache_dir = nullptr) {
    const tallow_program_options options = {sizeof(options), nullptr, 0, cache_dir, 0};
    return Code(tallow_program_load(path.c_str(), &options, &program));
  }

  int Start(const tallow_program* source, int threads, uint64_t memory_limit = 0) {
    const schema::Method& method = *source->program->root().methods()->Get(0);
    output_count = method.outputs()->size();
    memory.clear();
    inputs.clear();
    for (uint32_t i = 0; i < method.inputs()->size(); ++i) {
      Tensor tensor = {nullptr, static_cast<DType>(method.values()->Get(i)->type()), {}};
      for (const schema::Range* range : *method.inputs()->Get(i)->ranges())
        tensor.shape.Append(range->example());
      tensor.data = memory.emplace_back(tensor.bytes() + kTensorPadding).data();
      for (int64_t k = 0; tensor.type == DType::kFloat32 && k < tensor.count(); ++k)
        tensor.as<float>()[k] = static_cast<float>(k % 7) / 4 - 0.5F;
      inputs.push_back(ExportTensor(tensor));
    }
    const tallow_executor_options options = {sizeof(options), threads, nullptr,
                                             memory_limit,    nullptr, TALLOW_AUTO};
    return Code(tallow_executor_create(source, &options, &executor));
  }

  // From the initial state. It leaves the bytes of all outputs in `result`.
  int Run() {
    std::vector<tallow_tensor> outputs(output_count);
    int code = Code(tallow_executor_reset(executor));
    if (code == 0)
      code = Code(tallow_executor_run(executor, nullptr, inputs.data(), inputs.size(),
                                      outputs.data(), outputs.size()));
    if (code != 0) return code;
    result.clear();
    for (const tallow_tensor& output : outputs) {
      const auto* bytes = static_cast<const uint8_t*>(output.data);
      result.insert(result.end(), bytes, bytes + output.capacity - TALLOW_PADDING);
      tallow_tensor_free(output.data);
    }
    return 0;
  }

  // Goes on from the step that failed last time.
  int LoadAndRun(const std::string& path, int threads = 1, const char* cache_dir = nullptr) {
    int code = program == nullptr ? Load(path, cache_dir) : 0;
    if (code == 0 && executor == nullptr) code = Start(program, threads);
    return code == 0 ? Run() : code;
  }

  tallow_program* program = nullptr;
  tallow_executor* executor = nullptr;
  size_t output_count = 0;
  std::vector<File> memory;
  std::vector<tallow_tensor> inputs;
  File result;
};

// What an undisturbed run gives. test/formats compares that with PyTorch.
inline File UsualResult(const std::string& name, int threads = 1) {
  Loaded loaded;
  EXPECT_EQ(loaded.LoadAndRun(PathOf(name), threads), 0);
  return loaded.result;
}

inline std::string Save(const File& file) {
  const std::string path = testing::TempDir() + "/saved.tlw";
  WriteFile(path, file);
  return path;
}

}  // namespace tallow::test
