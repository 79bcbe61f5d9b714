// Turns PyTorch's in-place writes into values that never change.
//
// A view is a chain of movement nodes from its storage's contents. A write runs that chain
// backwards to give new contents, and the next read of any view runs its chain again on those.
#pragma once

#include <functional>
#include <memory>

#include "compiler/frontends/pt2/exported_program.h"
#include "compiler/frontends/pt2/symbols.h"
#include "compiler/ir/builder.h"

namespace tallow::compiler {

// Storages that are copies of each other here, and at some sizes are one storage in PyTorch.
struct Copies {
  std::vector<std::function<SymInt()>> are_apart;  // a condition for each copy
  int writes = 0;
};

struct Storage {
  bool was_written() const { return current != initial; }

  Value* initial;
  Value* current;
  const TensorMeta* layout;  // how PyTorch held the contents
  std::shared_ptr<Copies> copies = {};
  int writes_seen = 0;
};

// One of PyTorch's tensors.
class TensorRef {
 public:
  // A tensor with a storage of its own.
  TensorRef(Value* value, const TensorMeta& meta);
  // `view` must come from `of`'s latest Read by movement nodes alone.
  TensorRef(Value* view, const TensorMeta& meta, const TensorRef& of);

  Expr Read(Builder& builder);
  void Write(Expr contents);

  // This tensor is a copy of the source, and in PyTorch too where the condition holds.
  void MayAlias(TensorRef& source, std::function<SymInt()> are_apart);
  // Requires that PyTorch would not have changed it by a write to such a copy.
  void RequireUnaffected(Builder& builder);

  // The whole storage as one dimension, in PyTorch's order, and where that starts.
  Expr ReadStorage(Builder& builder, Symbols& symbols, SymInt* offset);

  // Whether no other tensor shares its storage.
  bool is_alone() const { return storage_.use_count() == 1; }
  const TensorMeta& meta() const { return *meta_; }
  const Storage& storage() const { return *storage_; }

 private:
  std::shared_ptr<Storage> storage_;
  Value* base_;  // the contents that `view_` comes from
  Value* view_;
  const TensorMeta* meta_;
};

// Whether the two visit the same memory in the same order. Operators such as reshape, contiguous
// and `to` give a view exactly then.
bool HaveSameLayout(const TensorMeta& a, const TensorMeta& b, Symbols& symbols);

// Conditions on the sizes of a run: that a tensor's memory cannot serve for its new shape, and for
// the same shape with other strides.
SymInt ReshapeCopies(const TensorMeta& from, const TensorMeta& to, Symbols& symbols);
SymInt LayoutsDiffer(const TensorMeta& from, const TensorMeta& to, Symbols& symbols);

// Gives `base` with the elements that `view` selects from it replaced.
Expr WriteThrough(Expr base, Expr view, Expr contents);

}  // namespace tallow::compiler
