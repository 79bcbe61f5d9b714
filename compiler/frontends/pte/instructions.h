// Turns a method's instructions back into a graph.
#pragma once

#include "compiler/frontends/pte/values.h"

namespace tallow::compiler::pte {

class Instructions {
 public:
  // If it `is_resized`, the inputs have other shapes than those that the file records.
  Instructions(const file::Method& method, Storage& storage, bool is_resized);

  // Refuses the operators and the delegates that Tallow lacks. Says whether any draws random
  // numbers.
  bool Survey(Refusals& refusals) const;
  // Calls `after` with each instruction outside the branches, and the values that it has written.
  // The first failure ends it.
  void Run(Values& values,
           const std::function<void(size_t index, const List<int>& results)>& after);
  Origin OriginOf(size_t index) const;

 private:
  const file::Instruction& at(size_t index) const { return At(all_, static_cast<int64_t>(index)); }
  // Gives the next instruction's index.
  size_t Step(Values& values, size_t index, uint64_t depth, List<int>& results);
  List<int> CallKernel(Values& values, const file::KernelCall& call);
  List<int> CallDelegate(Values& values, const file::DelegateCall& call, size_t index);
  size_t Branch(Values& values, size_t index, uint64_t depth, List<int>& results);

  const file::Method& method_;
  Storage& storage_;
  const flatbuffers::Vector<flatbuffers::Offset<file::Instruction>>* all_ = nullptr;
  bool is_resized_;
  uint64_t operands_ = 0;
};

}  // namespace tallow::compiler::pte
