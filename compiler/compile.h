// The compiler from end to end.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/partition/delegate.h"

namespace tallow::compiler {

struct Source {
  std::string path;  // of a .pt2 file
  std::string
      method;  // if empty, "forward" for a file's only program, and else the programs' names
};

struct Options {
  std::vector<const Delegate*> delegates;  // each gets what those before it leave
  std::set<std::string> disabled_ops;
  Span<const Operator* const> custom_operators;  // named as under torch.ops
  bool strip = false;
  bool prefers_size = false;  // over speed
};

// Throws a Failure, and then leaves the output file as it was.
void Compile(const std::vector<Source>& sources, const Options& options, const std::string& output);

// The same, from a graph that is already imported.
void CompileModule(Module& module, const Options& options, const std::string& output);

}  // namespace tallow::compiler
