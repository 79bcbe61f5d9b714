#pragma once

#include <vector>

#include "compiler/ir/failure.h"

namespace tallow::compiler {

// A vector that checks each access, for lengths and positions that a file decides.
template <typename T>
class List : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base;
  List(Base elements) : Base(std::move(elements)) {}

  decltype(auto) operator[](size_t index) { return Base::operator[](Checked(index)); }
  decltype(auto) operator[](size_t index) const { return Base::operator[](Checked(index)); }
  decltype(auto) front() { return (*this)[0]; }
  decltype(auto) front() const { return (*this)[0]; }
  decltype(auto) back() { return (*this)[this->size() - 1]; }
  decltype(auto) back() const { return (*this)[this->size() - 1]; }
  void pop_back() { this->erase(this->begin() + Checked(this->size() - 1)); }

  // The iterator at a position, which may be the end.
  auto position(size_t index) { return this->begin() + Checked(index, 1); }
  auto position(size_t index) const { return this->begin() + Checked(index, 1); }
  void erase_at(size_t index) { this->erase(this->begin() + Checked(index)); }

 private:
  ptrdiff_t Checked(size_t index, size_t past_the_end = 0) const {
    if (index >= this->size() + past_the_end) Unsupported("an operand or a dimension is missing");
    return static_cast<ptrdiff_t>(index);
  }
};

}  // namespace tallow::compiler
