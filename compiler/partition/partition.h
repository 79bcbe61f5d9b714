#pragma once

#include <set>
#include <string>

#include "compiler/partition/delegate.h"

namespace tallow::compiler {

// Replaces what the delegate takes with the fewest delegate nodes that keep each graph acyclic, and
// notes on every other kernel why it stayed. `disabled` names operators to keep from the delegate,
// as Tallow or as PyTorch calls them.
void Partition(Module& module, const Delegate& delegate, const std::set<std::string>& disabled,
               ConstantPool& weights);

}  // namespace tallow::compiler
