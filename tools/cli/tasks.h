// The commands for models from tallow-pretrained. Each throws a compiler::Failure on an error.
#pragma once

#include <memory>
#include <optional>

#include "CLI/CLI.hpp"
#include "tallow/tasks.h"

namespace tallow::cli {

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

// What the three share.
struct TaskArguments {
  void AddTo(CLI::App& command);
  Handle<tallow_program> Load() const;

  std::string model;
  int threads = 0;
  int64_t device = TALLOW_AUTO;
  std::string cache_dir;
};

void AddChat(CLI::App& app);
void AddTranscribe(CLI::App& app);
void AddEmbed(CLI::App& app);

}  // namespace tallow::cli
