// Finds the function that lowers one of a format's operators.
#pragma once

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "compiler/ir/failure.h"

namespace tallow::compiler {

template <typename Entry>
class LoweringTable {
 public:
  struct Row {
    const char* names;  // separated by spaces
    Entry entry;
  };
  using Rows = std::vector<Row>;

  LoweringTable(std::initializer_list<Rows> families) {
    for (const Rows& family : families) {
      for (const Row& row : family) {
        std::istringstream names(row.names);
        for (std::string name; names >> name;)
          Ensure(entries_.emplace(name, row.entry).second, "each operator has one lowering");
      }
    }
  }

  // Null if there is none.
  const Entry* Find(const std::string& name) const {
    const auto found = entries_.find(name);
    return found != entries_.end() ? &found->second : nullptr;
  }

  // Sorted.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& [name, entry] : entries_) all.push_back(name);
    return all;
  }

 private:
  std::map<std::string, Entry> entries_;
};

}  // namespace tallow::compiler
