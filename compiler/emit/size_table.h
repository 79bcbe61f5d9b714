#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "compiler/ir/sym_int.h"

namespace tallow::compiler {

// A method's sizes as the file stores them: operations on earlier entries, each stored once.
class SizeTable {
 public:
  // Must come before any size that uses the symbol.
  uint32_t AddSymbol(const SymInt& symbol);
  uint32_t Add(const SymInt& size);
  std::vector<uint32_t> Add(const Dims& dims);

  // From now on, no entry so far is used again, but for the symbols.
  void ForgetFormulas();

  const std::vector<schema::Size>& entries() const { return entries_; }
  uint32_t count() const { return static_cast<uint32_t>(entries_.size()); }

 private:
  uint32_t AddEntry(SizeOp op, uint32_t left, uint32_t right);
  uint32_t AddConstant(int64_t value);
  uint32_t AddTerm(const Term& term);

  std::vector<schema::Size> entries_;
  std::map<std::tuple<SizeOp, uint32_t, uint32_t>, uint32_t> known_;
  std::unordered_map<std::string, uint32_t> factors_;
};

}  // namespace tallow::compiler
