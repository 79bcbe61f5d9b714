// The C functions of a bundle, and their header.
#pragma once

#include <string>

#include "tools/bundle/needs.h"

namespace tallow::bundle {

// With an underscore for each character that a name in C cannot have.
std::string Sanitized(std::string name);
std::string Upper(std::string text);

// In C.
const char* ElementType(DType type);

bool DrawsRandomNumbers(const schema::Program& program);

struct Interface {
  std::string Header() const;

  // These give the heads of functions.
  std::string Prototype(const schema::Method& method, const MethodNeeds& ports) const;
  std::string Invoke(const schema::Method& method) const;
  // The side is "input" or "output".
  std::string Accessor(const schema::Method& method, const char* side, size_t index,
                       const Port& port) const;
  std::string Profile() const;

  const std::string& name;
  const schema::Program& program;
  const Needs& needs;
  uint64_t arena_bytes_with_ports = 0;  // if inputs and outputs can lie in the arena
  bool takes_updates = false;
};

}  // namespace tallow::bundle
