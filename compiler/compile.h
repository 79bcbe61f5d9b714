// The compiler from end to end.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/partition/delegate.h"
#include "compiler/plan/order.h"
#include "compiler/quantize/quantize.h"

namespace tallow::compiler {

struct Source {
  std::string path;  // of a .pt2 file
  std::string
      method;  // if empty, "forward" for a file's only program, and else the programs' names
  // By a weight's name: text that is the same for one tensor, whatever other methods call it.
  std::map<std::string, std::string> identities = {};
};

struct Options {
  std::vector<const Delegate*> delegates;  // each gets what those before it leave
  std::set<std::string> disabled_ops;
  Span<const Operator* const> custom_operators;  // named as under torch.ops
  bool strip = false;
  bool prefers_size = false;  // over speed
  Quantization quantization;
  Order order = Order::kSmallestArena;
  std::map<std::string, uint32_t> pattern_matches;
  // The weights that a method writes to become its last inputs, in place of state.
  bool state_as_inputs = false;
  Progress progress;
};

// Gives a note on each operator that it has kept in float. Throws a Failure, and then leaves the
// output file as it was.
std::vector<std::string> Compile(const std::vector<Source>& sources, const Options& options,
                                 const std::string& output);

// Throws the Refusal that Compile would.
void CheckSupport(const std::vector<Source>& sources, const Options& options);

// Compile, from a graph that is already imported.
void CompileModule(Module& module, const Options& options, const std::string& output);

}  // namespace tallow::compiler
