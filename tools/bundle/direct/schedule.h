// The order in which layers compute their rows, and how long each row lives.
//
// A row's memory is free once the last layer has read it, so a layer works in place but for a few
// rows. Where that is not enough, a stack of layers takes turns, a few rows at a time, so that the
// tensors between them never exist.
#pragma once

#include <map>
#include <vector>

#include "tools/bundle/direct/lowering.h"

namespace tallow::bundle {

struct Turn {
  int layer;
  int first_row;
  int end_row;
};

// Layers that take turns, or one alone. They share one scratch.
struct Stack {
  int first_layer;
  int end_layer;
  std::vector<Turn> turns;
  int64_t scratch_bytes;
};

// Each row that a layer computes is a tick.
struct Lifetime {
  int64_t first = INT64_MAX;
  int64_t last = -1;
};

struct Schedule {
  std::vector<Stack> stacks;
  std::vector<Lifetime> stack_lifetimes;
  // For each storage, of each row, or of all if it is in one piece. That of an input begins with
  // its first use.
  std::map<int, std::vector<Lifetime>> lifetimes;
};

// It may give a layer's output the storage of an input.
Schedule ChooseSchedule(CallList& list, std::vector<Layer>& layers);

// Where each piece lies.
struct ArenaPlan {
  // The scratch of each stack, and then the pieces of each storage in the arena.
  std::vector<int64_t> offsets;
  std::map<int, size_t> first_pieces;  // by storage
  std::vector<int64_t> input_offsets;
  int64_t bytes = 0;
};

// If it `holds_inputs`, those lie in the arena too, and their rows are reused like any.
ArenaPlan PlanArena(const CallList& list, const Schedule& schedule, int64_t alignment,
                    bool holds_inputs);

}  // namespace tallow::bundle
