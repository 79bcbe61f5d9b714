// Tallow for C++17: a thin, owning layer over tallow/tallow.h. Every failure is a tallow::Error.
// Code that is built without exceptions uses the C header.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "tallow/tallow.h"

namespace tallow {
// Keeps these names apart from the runtime's own when both are linked statically.
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(int code, const std::string& message) : runtime_error(message), code_(code) {}
  // One of the numbers in docs/errors.md.
  int code() const { return code_; }

 private:
  int code_;
};

enum class Type : int32_t {
  kFloat32 = TALLOW_FLOAT32,
  kFloat64 = TALLOW_FLOAT64,
  kFloat16 = TALLOW_FLOAT16,
  kBFloat16 = TALLOW_BFLOAT16,
  kInt64 = TALLOW_INT64,
  kInt32 = TALLOW_INT32,
  kInt16 = TALLOW_INT16,
  kInt8 = TALLOW_INT8,
  kUInt8 = TALLOW_UINT8,
  kBool = TALLOW_BOOL,
};

namespace detail {

inline void Check(tallow_error* error) {
  const std::unique_ptr<tallow_error, void (*)(tallow_error*)> owner(error, tallow_error_free);
  if (error != nullptr) throw Error(tallow_error_code(error), tallow_error_message(error));
}

[[noreturn]] inline void BadCall(const std::string& what) {
  constexpr int kBadCall = 7;
  throw Error(
      kBadCall,
      what + "\n  cause: the calling code passed a wrong argument\n  fix:   correct the call");
}

template <typename T>
constexpr Type TypeOf() {
  if constexpr (std::is_same_v<T, float>)
    return Type::kFloat32;
  else if constexpr (std::is_same_v<T, double>)
    return Type::kFloat64;
  else if constexpr (std::is_same_v<T, int64_t>)
    return Type::kInt64;
  else if constexpr (std::is_same_v<T, int32_t>)
    return Type::kInt32;
  else if constexpr (std::is_same_v<T, int16_t>)
    return Type::kInt16;
  else if constexpr (std::is_same_v<T, int8_t>)
    return Type::kInt8;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return Type::kUInt8;
  else {
    static_assert(std::is_same_v<T, bool>, "Tallow has no such element type");
    return Type::kBool;
  }
}

}  // namespace detail

// Contiguous elements. Copies of a Tensor share them.
class Tensor {
 public:
  // Zeros, in memory that Tallow uses in place.
  explicit Tensor(const std::vector<int64_t>& shape, Type type = Type::kFloat32)
      : Tensor(nullptr, 0, shape, type) {
    detail::Check(tallow_tensor_allocate(&view_));
    owner_.reset(view_.data, tallow_tensor_free);
  }

  // Memory of the caller's that outlives the tensor. It is copied in each run, unless its capacity
  // in bytes leaves TALLOW_PADDING after the elements.
  Tensor(void* data, size_t capacity, const std::vector<int64_t>& shape, Type type = Type::kFloat32)
      : view_{data, capacity, static_cast<int32_t>(type), static_cast<int32_t>(shape.size()),
              {},   nullptr} {
    if (shape.size() > TALLOW_MAX_RANK) detail::BadCall("a tensor has more than 8 dimensions");
    std::copy(shape.begin(), shape.end(), view_.sizes);
  }

  Type type() const { return static_cast<Type>(view_.type); }
  std::vector<int64_t> shape() const { return {view_.sizes, view_.sizes + view_.rank}; }
  // The number of elements.
  size_t size() const {
    size_t count = 1;
    for (int32_t i = 0; i < view_.rank; ++i) count *= static_cast<size_t>(view_.sizes[i]);
    return count;
  }

  // As tallow_frame_write.
  void Write(const tallow_frame& frame, tallow_frame_options options = {}) {
    options.struct_size = sizeof(options);
    detail::Check(tallow_frame_write(&frame, &options, &view_));
  }

  // T must be the tensor's element type, or void.
  template <typename T>
  T* data() const {
    if constexpr (!std::is_void_v<T>) {
      if (type() != detail::TypeOf<std::remove_const_t<T>>())
        detail::BadCall("the tensor has another type");
    }
    return static_cast<T*>(view_.data);
  }

 private:
  friend class Executor;

  tallow_tensor view_;
  std::shared_ptr<void> owner_;
};

// What a method takes or gives in one place, or a state.
struct TensorInfo {
  std::string name;
  Type type;
  std::vector<int64_t> shape;  // -1 where the size varies
  float scale;                 // unless it is 0, an int8 q stands for (q - zero_point) * scale
  int32_t zero_point;
  bool is_mutated;
};

// A verified model. Copies share it, and any number of threads may use it.
class Program {
 public:
  // Unless `cache_dir` is empty, packed weights are kept there, so that the next start is quicker.
  // The folder keeps to `cache_size` bytes, where 0 means 2 GiB.
  explicit Program(const std::string& path, const std::vector<const tallow_plugin*>& plugins = {},
                   const std::string& cache_dir = {}, uint64_t cache_size = 0) {
    Load(plugins, cache_dir, cache_size, tallow_program_load, path.c_str());
  }

  // The bytes must be 4-byte aligned, and outlive the program and its executors.
  Program(const void* data, size_t size, const std::vector<const tallow_plugin*>& plugins = {},
          const std::string& cache_dir = {}, uint64_t cache_size = 0) {
    Load(plugins, cache_dir, cache_size, tallow_program_load_buffer, data, size);
  }

  std::vector<TensorInfo> Inputs(const std::string& method = "forward") const {
    return Describe(method, Method(method).input_count, tallow_program_input);
  }
  std::vector<TensorInfo> Outputs(const std::string& method = "forward") const {
    return Describe(method, Method(method).output_count, tallow_program_output);
  }

  std::vector<std::string> Methods() const {
    std::vector<std::string> names;
    for (size_t i = 0, count = Counts().method_count; i < count; ++i) {
      const char* name = nullptr;
      detail::Check(tallow_program_method_name(handle_.get(), i, &name));
      names.emplace_back(name);
    }
    return names;
  }

  std::map<std::string, std::string> Metadata() const {
    std::map<std::string, std::string> all;
    for (size_t i = 0, count = Counts().metadata_count; i < count; ++i) {
      tallow_metadata entry = {};
      detail::Check(tallow_program_metadata(handle_.get(), i, &entry));
      all[entry.key].assign(entry.value, entry.value_size);
    }
    return all;
  }

  // Those that are not mutated are replaceable weights.
  std::vector<TensorInfo> States() const {
    return Describe(
        "", Counts().state_count,
        [](const tallow_program* program, const char*, size_t index, tallow_tensor_info* info) {
          return tallow_program_state(program, index, info);
        });
  }

  // For the C ABI. It stays this object's.
  const tallow_program* handle() const { return handle_.get(); }

 private:
  friend class Executor;

  template <typename Loader, typename... Source>
  void Load(const std::vector<const tallow_plugin*>& plugins, const std::string& cache_dir,
            uint64_t cache_size, Loader load, Source... source) {
    const tallow_program_options options = {sizeof(options), plugins.data(), plugins.size(),
                                            cache_dir.empty() ? nullptr : cache_dir.c_str(),
                                            cache_size};
    tallow_program* program = nullptr;
    detail::Check(load(source..., &options, &program));
    handle_.reset(program, tallow_program_free);
  }

  tallow_program_info Counts() const {
    tallow_program_info info = {};
    detail::Check(tallow_program_describe(handle_.get(), &info));
    return info;
  }

  tallow_method_info Method(const std::string& method) const {
    tallow_method_info info = {};
    detail::Check(tallow_program_method(handle_.get(), method.c_str(), &info));
    return info;
  }

  std::vector<TensorInfo> Describe(const std::string& method, size_t count,
                                   decltype(tallow_program_input) describe) const {
    std::vector<TensorInfo> all;
    for (size_t i = 0; i < count; ++i) {
      tallow_tensor_info info = {};
      detail::Check(describe(handle_.get(), method.c_str(), i, &info));
      all.push_back({info.name,
                     static_cast<Type>(info.type),
                     {info.sizes, info.sizes + info.rank},
                     info.scale,
                     info.zero_point,
                     info.is_mutated != 0});
    }
    return all;
  }

  std::shared_ptr<tallow_program> handle_;
};

// With kAuto, a model that has a body for the GPU runs there, unless that is missing, wrong or
// slower.
enum class Device : uint8_t { kAuto = TALLOW_AUTO, kCpu = TALLOW_CPU, kGpu = TALLOW_GPU };

// What a model runs on, and why.
struct DeviceInfo {
  Device kind;
  std::string name;
  std::string reason;
};

namespace detail {

template <typename T>
DeviceInfo DeviceOf(tallow_error* (*ask)(T*, tallow_device_info*), T* handle) {
  tallow_device_info info = {};
  Check(ask(handle, &info));
  return {static_cast<Device>(info.device), info.name, info.reason};
}

}  // namespace detail

// Runs a program, one call at a time.
class Executor {
 public:
  // 0 threads means one for each fast core. The limit is in bytes, and 0 means none. Without a
  // seed, it has random numbers of its own.
  explicit Executor(Program program, int threads = 0, uint64_t memory_limit = 0,
                    std::optional<uint64_t> seed = {}, Device device = Device::kAuto)
      : program_(std::move(program)) {
    const tallow_executor_options options = {sizeof(options),
                                             threads,
                                             nullptr,
                                             memory_limit,
                                             seed ? &*seed : nullptr,
                                             static_cast<int64_t>(device)};
    tallow_executor* executor = nullptr;
    detail::Check(tallow_executor_create(program_.handle_.get(), &options, &executor));
    handle_.reset(executor);
  }

  Executor(Program program, Device device) : Executor(std::move(program), 0, 0, {}, device) {}

  // A run may move the model to the CPU, so ask after one.
  DeviceInfo device() { return detail::DeviceOf(tallow_executor_device, handle_.get()); }

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) {
    return Run("forward", inputs);
  }

  std::vector<Tensor> Run(const std::string& method, const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs(program_.Method(method).output_count, Tensor(nullptr, 0, {}));
    Run(method, inputs, outputs);
    return outputs;
  }

  // Writes into the outputs' own memory, and gives them the results' shapes.
  void Run(const std::string& method, const std::vector<Tensor>& inputs,
           std::vector<Tensor>& outputs) {
    std::vector<tallow_tensor> views;
    views.reserve(inputs.size() + outputs.size());
    for (const Tensor& input : inputs) views.push_back(input.view_);
    for (const Tensor& output : outputs) views.push_back(output.view_);
    tallow_tensor* results = views.data() + inputs.size();
    detail::Check(tallow_executor_run(handle_.get(), method.c_str(), views.data(), inputs.size(),
                                      results, outputs.size()));
    for (Tensor& output : outputs) {
      if (output.view_.data == nullptr) output.owner_.reset(results->data, tallow_tensor_free);
      output.view_ = *results++;
    }
  }

  // Puts the model's state back to its initial values. Replaceable weights stay as they are.
  void Reset() { detail::Check(tallow_executor_reset(handle_.get())); }

  // Both make a copy.
  Tensor GetState(const std::string& name) {
    Tensor copy(nullptr, 0, {});
    detail::Check(tallow_executor_get_state(handle_.get(), name.c_str(), &copy.view_));
    copy.owner_.reset(copy.view_.data, tallow_tensor_free);
    return copy;
  }
  void SetState(const std::string& name, const Tensor& tensor) {
    detail::Check(tallow_executor_set_state(handle_.get(), name.c_str(), &tensor.view_));
  }

  // Without names, it saves all. A name may have * and ? in it.
  void SaveState(const std::string& path, const std::vector<std::string>& names = {}) {
    std::vector<const char*> texts;
    texts.reserve(names.size());
    for (const std::string& name : names) texts.push_back(name.c_str());
    detail::Check(tallow_executor_save_state(handle_.get(), path.c_str(),
                                             names.empty() ? nullptr : texts.data(), texts.size()));
  }
  void LoadState(const std::string& path) {
    detail::Check(tallow_executor_load_state(handle_.get(), path.c_str()));
  }

  // Gives back the working memory of earlier runs, and keeps the state.
  void Trim() { detail::Check(tallow_executor_trim(handle_.get())); }
  // From any thread: makes the run in progress fail soon.
  void Cancel() { tallow_executor_cancel(handle_.get()); }

 private:
  Program program_;
  std::unique_ptr<tallow_executor, void (*)(tallow_executor*)> handle_{nullptr,
                                                                       tallow_executor_free};
};

}  // namespace v1
}  // namespace tallow
