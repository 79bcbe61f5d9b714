// Gives each value of a method a place in a buffer, and each buffer a lifetime and a place.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/plan/order.h"
#include "compiler/plan/schedule.h"

namespace tallow::compiler {

using schema::BufferKind;

struct Buffer {
  bool in_arena() const { return kind == BufferKind::Arena || kind == BufferKind::Output; }

  BufferKind kind = BufferKind::Arena;
  SymInt bytes;
  uint64_t location = 0;  // as in the file; the emitter places constants
  uint32_t first_use = 0;
  uint32_t last_use = 0;
  size_t stage = 0;
  uint64_t stacking_order = 0;
};

struct MemoryPlan {
  Schedule schedule;
  std::vector<Value*> outputs;  // the caller's, each in a buffer of its own
  std::vector<Buffer> buffers;
  std::unordered_map<const Value*, size_t> root_buffers;  // for all roots but constants
  int64_t fixed_arena_bytes = -1;
  int64_t arena_bytes = 0;  // the same or, without a bound, that for the example inputs
};

// It may reorder the method's nodes.
MemoryPlan PlanMemory(Module& module, Method& method, Order order);

// Before PackArena: its arena_bytes cannot be less than this.
int64_t PeakLiveBytes(const MemoryPlan& plan);

// Sets the stacking order and, if all sizes are bounded, the fixed offsets.
void PackArena(MemoryPlan& plan);

// Throws unless each step finds its inputs as they were written, whatever the sizes are. It shares
// no reasoning with the planner.
void CheckMemoryPlan(const Method& method, const MemoryPlan& plan);

}  // namespace tallow::compiler
