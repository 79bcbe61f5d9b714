#include "compiler/emit/size_table.h"

#include "compiler/ir/failure.h"

namespace tallow::compiler {

uint32_t SizeTable::AddSymbol(const SymInt& symbol) {
  entries_.emplace_back(SizeOp::Symbol, 0, 0);
  return factors_[symbol.text()] = count() - 1;
}

void SizeTable::ForgetFormulas() {
  known_.clear();
  for (auto at = factors_.begin(); at != factors_.end();)
    at = entries_[at->second].op() == SizeOp::Symbol ? std::next(at) : factors_.erase(at);
}

uint32_t SizeTable::AddEntry(SizeOp op, uint32_t left, uint32_t right) {
  const auto [entry, is_new] = known_.try_emplace({op, left, right}, count());
  if (is_new) entries_.emplace_back(op, left, right);
  return entry->second;
}

uint32_t SizeTable::AddConstant(int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  return AddEntry(SizeOp::Constant, static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32));
}

uint32_t SizeTable::AddTerm(const Term& term) {
  std::vector<uint32_t> ids;
  for (const auto& factor : term.factors) {
    if (factors_.count(factor->facts.name) == 0) {
      Ensure(factor->op != SizeOp::Symbol, "a symbol is bound before it is used");
      const uint32_t left = Add(factor->left);
      const uint32_t entry = AddEntry(factor->op, left, Add(factor->right));
      factors_[factor->facts.name] = entry;
    }
    ids.push_back(factors_.at(factor->facts.name));
  }
  if (term.coefficient != 1) ids.push_back(AddConstant(term.coefficient));
  for (size_t i = 1; i < ids.size(); ++i) ids[0] = AddEntry(SizeOp::Multiply, ids[0], ids[i]);
  return ids[0];
}

uint32_t SizeTable::Add(const SymInt& size) {
  std::vector<uint32_t> ids;
  for (const Term& term : size.terms()) ids.push_back(AddTerm(term));
  if (size.constant() != 0 || ids.empty()) ids.push_back(AddConstant(size.constant()));
  for (size_t i = 1; i < ids.size(); ++i) ids[0] = AddEntry(SizeOp::Add, ids[0], ids[i]);
  return ids[0];
}

std::vector<uint32_t> SizeTable::Add(const Dims& dims) {
  std::vector<uint32_t> ids;
  ids.reserve(dims.size());
  for (const SymInt& size : dims) ids.push_back(Add(size));
  return ids;
}

}  // namespace tallow::compiler
