// What the two kinds of bundle are made of.
#pragma once

#include <map>
#include <string>

#include "tools/bundle/needs.h"

namespace tallow::bundle {

// In bytes. The code and the stack are estimates, for a Cortex-M4 at -Os without messages.
struct Footprint {
  uint64_t flash() const { return constants + code; }
  uint64_t ram() const { return arena + state + stack; }

  uint64_t constants = 0;
  uint64_t code = 0;
  uint64_t arena = 0;
  uint64_t state = 0;  // with the executor's plan
  uint64_t stack = 0;
};

struct Sources {
  std::map<std::string, std::string> headers;  // by the name of a model
  std::string runtime;                         // which needs all of them included
  std::string arrays;
  bool needs_library = true;  // the headers of C++17
  std::string kind;           // for people
  Footprint footprint;
};

// Defines NAME_model.
std::string ArrayOf(Bytes contents, const std::string& name);

// The definitions that must come before the core and the portable kernels.
std::string PortablePrelude(const Needs& needs, const std::string& name);

// Throws if a 32-bit CPU could not address it.
void RefuseIfHuge(uint64_t bytes);

}  // namespace tallow::bundle
