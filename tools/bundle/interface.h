// The C functions of a bundle: their header, and their definitions.
#pragma once

#include <string>

#include "tools/bundle/needs.h"

namespace tallow::bundle {

// With an underscore for each character that a name in C cannot have.
std::string Sanitized(std::string name);

struct Interface {
  std::string Header() const;
  // They follow the runtime's sources.
  std::string Definitions(size_t model_bytes) const;

  const std::string& name;
  const schema::Program& program;
  const Needs& needs;
};

}  // namespace tallow::bundle
