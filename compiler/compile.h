// The compiler from end to end.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/frontends/frontend.h"
#include "compiler/partition/delegate.h"
#include "compiler/plan/order.h"
#include "compiler/quantize/quantize.h"
#include "compiler/target.h"

namespace tallow::compiler {

struct Options {
  // Best first. The last is the base body, which has no delegate and no condition.
  std::vector<Target> targets = {{}};
  std::set<std::string> disabled_ops;
  Span<const Operator* const> custom_operators;  // named as under torch.ops
  bool strip = false;
  bool prefers_size = false;  // over speed
  Quantization quantization;
  Order order = Order::kSmallestArena;
  std::map<std::string, uint32_t> pattern_matches;
  std::map<std::string, std::string> metadata;
  ImportOptions import;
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
