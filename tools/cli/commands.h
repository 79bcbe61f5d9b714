// The subcommands. Each throws a compiler::Failure on an error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tallow::cli {

struct CompileArguments {
  std::vector<std::string> sources;  // each a path, or METHOD=path
  std::string output;
  std::string delegate = "xnnpack";
  std::vector<std::string> delegate_options;  // each KEY=VALUE
  std::vector<std::string> disabled_ops;
  std::vector<std::string> plugins;
  std::string optimize = "speed";
  std::string schedule = "memory";
  std::string quantize = "none";
  std::vector<std::string> quantize_skip;
  std::vector<std::string> metadata;
  std::vector<std::string> replaceable;
  std::vector<std::string> input_shapes;
  std::string calibration;
  std::optional<double> min_cosine;
  bool int8_io = false;
  bool strip = false;
};

// What `run` and `bench` share.
struct CallArguments {
  // All the files that the command reads.
  std::vector<std::string> Files() const;

  std::string model;
  std::vector<std::string> inputs;
  std::string method = "forward";
  int threads = 0;
  int64_t device = 0;
  std::vector<std::string> plugins;
  std::string cache_dir;
  uint64_t cache_size = 0;
  uint64_t memory_limit = 0;
  std::optional<uint64_t> seed;
};

struct BenchArguments {
  bool json = false;
  bool profile = false;
  std::string trace;
};

struct InspectArguments {
  std::string model;
  bool json = false;
  bool check = false;
  std::string html;
  std::string profile;
};

struct BundleArguments {
  std::vector<std::string> models;
  std::string folder;
  std::string name;  // if empty, that of the model's file
  bool updatable = false;
  std::vector<std::string> operators;
  std::optional<uint64_t> max_flash;
  std::optional<uint64_t> max_ram;
};

void Compile(const CompileArguments& arguments);
void Run(const CallArguments& arguments, const std::string& output_folder);
void Bench(const CallArguments& arguments, const BenchArguments& options);
void Inspect(const InspectArguments& arguments);
void Bundle(const BundleArguments& arguments);
void Select(const std::vector<std::string>& models, const std::string& header);

}  // namespace tallow::cli
