// The host half of a delegate: all that the compiler knows of it.
#pragma once

#include <string>

#include "compiler/ir/constant_pool.h"
#include "compiler/ir/graph.h"
#include "runtime/executor/backend.h"

namespace tallow::compiler {

struct Preprocessed {
  Blob blob;
  Dims ints;  // evaluated at run time, and given to the backend with each call
};

class Delegate {
 public:
  virtual ~Delegate() = default;

  // Used for the trial build of each blob.
  virtual const Backend& backend() const = 0;

  // Empty if the delegate takes this kernel node.
  virtual std::string WhyNot(const Node& node) const = 0;

  // False for a node that it should take only along with the one that makes its input.
  virtual bool IsWorthAPartition(const Node& /*node*/) const { return true; }

  // Whether its operands are copied to and from memory of its own.
  virtual bool HasOwnMemory() const { return false; }

  // Turns a partition, which it may rewrite, into a blob. The call's operands will be the
  // partition's inputs that are not constants, and its outputs. Throws a Failure to refuse.
  virtual Preprocessed Preprocess(Module& module, Graph& partition,
                                  ConstantPool& weights) const = 0;
};

}  // namespace tallow::compiler
