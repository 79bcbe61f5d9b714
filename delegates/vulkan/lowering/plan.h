// A partition at one set of sizes, as dispatches of shaders over blocks of memory. Nothing here
// calls Vulkan.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "runtime/executor/operator.h"

namespace tallow::vulkan {

// As in shaders/types.glsl and operands.glsl.
inline constexpr int kThreads = 128;
inline constexpr int kResultSlot = 8;
inline constexpr int kExtraSlot = 9;
inline constexpr int kSlotCount = 10;
inline constexpr int kReportSlot = 10;
inline constexpr int kParamsSlot = 11;

// The first error of a run.
struct ErrorReport {
  enum : uint32_t { kNone, kBadIndex, kNanQuantized, kZeroDivisor, kHalfOverflow } error;
  int32_t node;
  int64_t index;
  int32_t size;
};

// What a device can do. The defaults are the least that Vulkan 1.1 allows.
struct Capabilities {
  int64_t binding_bytes = 128 << 20;
  int64_t buffer_bytes = 1 << 30;
  int64_t alignment = 256;
  // In multiplications and additions, of which a byte of memory counts as kWorkPerByte.
  double work_per_submission = 4e9;
  int subgroup_size = 0;  // 0 unless subgroups are full, and can shuffle
  bool stores_halves = false;
  bool computes_halves = false;
  bool has_dot_products = false;
  int matrix_sizes[3] = {};  // M, N and K, or zeros
};
inline constexpr double kWorkPerByte = 20;

struct Block {
  enum Kind : uint8_t { kArena, kConstant, kState, kTable };

  Kind kind;
  int64_t bytes;
  // The buffer of the arena, or the state's number.
  int buffer = 0;
  int64_t offset = 0;  // in that buffer, or among the tables
  // A constant's contents. Unless `rows` is 0, the device holds this matrix transposed.
  const void* data = nullptr;
  int64_t rows = 0;
  int element_bytes = 0;
};

// Some bytes of a block.
struct Range {
  int block = -1;
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct Pipeline {
  bool operator<(const Pipeline& other) const {
    return std::tie(shader, constants) < std::tie(other.shader, other.constants);
  }

  std::string shader;
  std::vector<uint32_t> constants;
};

struct Dispatch {
  int pipeline;
  uint32_t node;
  Range bindings[kSlotCount];
  int64_t params_offset;  // among the tables
  int64_t params_bytes;
  uint32_t groups;
  double work;
  int64_t bytes;  // that it reads and writes
};

// An operand of the delegate's call that is copied in or out on each run.
struct Transfer {
  uint32_t operand;  // counts the inputs, and then the outputs
  Range range;
  int64_t staging_offset;
};

class Probe;

// Some pipelines, and how to try them on small inputs.
struct Trial {
  // Makes a small call that is like the real one in all that decides its pipelines, given the same
  // choices.
  using MakeProbe = void (*)(const KernelContext& real, Probe& probe);

  MakeProbe make_probe;
  uint32_t node;
  std::vector<int> choices = {};
  std::vector<int> pipelines = {};
  // Whether the node's input 0 and its result are held in float16, in place of float32.
  bool narrows_input = false;
  bool narrows_result = false;
  bool may_round = false;
};

struct Plan {
  std::vector<Block> blocks;
  std::vector<Pipeline> pipelines;
  std::vector<Dispatch> dispatches;
  std::vector<Trial> trials;
  std::vector<uint8_t> tables;  // what shaders read of the host's making
  std::vector<Transfer> uploads;
  std::vector<Transfer> downloads;
  int64_t upload_bytes = 0;
  int64_t download_bytes = 0;  // they follow an ErrorReport
  std::vector<int64_t> arena_bytes;
};

// Visits each range that a run touches.
template <typename Function>
void ForEachRange(const Plan& plan, const Function& visit) {
  for (const Transfer& upload : plan.uploads) visit(upload.range);
  for (const Dispatch& dispatch : plan.dispatches) {
    for (const Range& binding : dispatch.bindings) {
      if (binding.bytes > 0) visit(binding);
    }
  }
  for (const Transfer& download : plan.downloads) visit(download.range);
}

// Gives each block of the arena its place, by the dispatches that use it.
void PlaceBlocks(const Capabilities& capabilities, Plan& plan);

}  // namespace tallow::vulkan
