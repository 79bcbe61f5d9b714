// A program from compile_pretrained, run through the C ABI. docs/file-format.md describes its
// methods and its metadata.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "runtime/core/span.h"
#include "tallow/tallow.h"
#include "tasks/json.h"

namespace tallow::tasks {

inline constexpr char kTokenizerKey[] = "tallow.tokenizer";
inline constexpr char kTemplateKey[] = "tallow.chat_template";

// Throws the error, unless it is null.
void Check(tallow_error* error);
// Empty if the program lacks it. It lives as long as the program.
std::string_view MetadataOf(const tallow_program* program, std::string_view key);
[[noreturn]] void RefuseSettings(std::string_view reason);

tallow_tensor ViewOf(Span<const int64_t> numbers, std::initializer_list<int64_t> sizes);
tallow_tensor ViewOf(Span<const float> numbers, std::initializer_list<int64_t> sizes);

class Model {
 public:
  // Throws unless the program is for this task: "chat", "transcribe" or "embed".
  Model(const tallow_program* program, std::string_view task, int threads, int64_t device,
        const tallow_executor* threads_of = nullptr);

  // The executor keeps it alive.
  const tallow_program* program() const { return program_; }
  tallow_executor* executor() const { return executor_.get(); }
  int64_t device() const { return device_; }  // as it was asked for
  const Json& settings() const { return settings_; }
  // A setting that must be a whole number within these bounds.
  size_t Count(const char* key, size_t least, size_t most) const;
  // The last size of the one float32 result of a method.
  size_t ResultWidth(const char* method) const;

  // Of a method with no result.
  void Run(const char* method, std::initializer_list<tallow_tensor> inputs);
  // Of one whose result has `count` floats, which stay until the next run.
  Span<float> Run(const char* method, std::initializer_list<tallow_tensor> inputs, size_t count);

  // From any thread. Runs then throw error 13, until Resume.
  void Cancel();
  void Resume() { is_cancelled_ = false; }
  void CheckNotCancelled() const;

 private:
  const tallow_program* program_;
  int64_t device_;
  Json settings_;
  std::unique_ptr<tallow_executor, void (*)(tallow_executor*)> executor_{nullptr,
                                                                         tallow_executor_free};
  std::vector<float> result_;
  std::atomic<bool> is_cancelled_{false};
};

}  // namespace tallow::tasks
