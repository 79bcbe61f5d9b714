#include "compiler/import/aliasing.h"

#include <numeric>

namespace tallow::compiler {
namespace {

// From the view back to the base.
std::vector<const Node*> Chain(const Value* view, const Value* base) {
  std::vector<const Node*> chain;
  for (; view != base; view = view->producer->inputs[0]) {
    Ensure(view->producer != nullptr && view->producer->inputs.size() == 1,
           "a view leads to its base");
    chain.push_back(view->producer);
  }
  return chain;
}

Expr Replay(const std::vector<const Node*>& chain, Expr x) {
  for (auto at = chain.rbegin(); at != chain.rend(); ++at) {
    const Node& node = **at;
    const DType type = node.op == &ops::kBitcast ? node.output()->type : x.type();
    x = x.builder().Emit(*node.op, {x}, type, node.output()->shape, {node.ints});
  }
  return x;
}

// Pairs of size and stride, with neighbours merged and sizes of 1 dropped.
std::vector<std::pair<int64_t, int64_t>> Runs(const TensorMeta& meta, Symbols& symbols) {
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (size_t i = 0; i < meta.sizes.size(); ++i) {
    const int64_t size = symbols.Evaluate(meta.sizes[i]).value.hint();
    const int64_t stride = symbols.Evaluate(meta.strides[i]).value.hint();
    if (size == 1) continue;
    if (!runs.empty() && Size(size) * stride == runs.back().second) {
      runs.back() = {(Size(runs.back().first) * size).constant(), stride};
    } else {
      runs.emplace_back(size, stride);
    }
  }
  return runs;
}

}  // namespace

TensorRef::TensorRef(Value* value, const TensorMeta& meta)
    : storage_(std::make_shared<Storage>(Storage{value, value, &meta})),
      base_(value),
      view_(value),
      meta_(&meta) {}

TensorRef::TensorRef(Value* view, const TensorMeta& meta, const TensorRef& of)
    : storage_(of.storage_), base_(of.base_), view_(view), meta_(&meta) {}

Expr TensorRef::Read(Builder& builder) {
  if (base_ != storage_->current) {
    view_ = Replay(Chain(view_, base_), builder(storage_->current)).value();
    base_ = storage_->current;
  }
  return builder(view_);
}

void TensorRef::Write(Expr contents) {
  Builder& builder = contents.builder();
  const Expr view = Read(builder);
  storage_->current = WriteThrough(builder(base_), view, contents).value();
}

Expr TensorRef::ReadStorage(Builder& builder, Symbols& symbols, Size* offset) {
  Read(builder);
  const Expr base = builder(base_);
  const Dims strides = symbols.Shape(storage_->layout->strides);
  List<int> order(base.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return strides.at(a).hint() > strides.at(b).hint(); });
  Size expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (base.size(*axis) != 1 && strides[*axis].hint() != expected.hint()) {
      Unsupported("it reads the memory of a tensor that has gaps or repeats");
    }
    expected = expected * base.size(*axis);
  }
  *offset = symbols.Evaluate(storage_->layout->offset).value;
  return Flatten(Permute(base, order));
}

bool HaveSameLayout(const TensorMeta& a, const TensorMeta& b, Symbols& symbols) {
  return a.type_code == b.type_code && a.device == b.device && Runs(a, symbols) == Runs(b, symbols);
}

Expr WriteThrough(Expr base, Expr view, Expr contents) {
  Builder& builder = base.builder();
  const std::vector<const Node*> chain = Chain(view.value(), base.value());
  const auto has = [&](const Operator& op) {
    return std::any_of(chain.begin(), chain.end(),
                       [&](const Node* node) { return node->op == &op; });
  };
  if (has(ops::kBitcast)) Unsupported("it writes through a view of another type");
  if (has(ops::kExpand) || has(ops::kAsStrided)) {
    // These have no inverse, so the chain is run on positions to see where each element goes.
    const Expr positions = Replay(chain, Reshape(builder.Iota(Count(base.shape())), base.shape()));
    return Reshape(IndexPut(Flatten(base), {Flatten(positions)}, Flatten(contents), 0),
                   base.shape());
  }
  for (const Node* node : chain) {
    const Expr parent = builder(node->inputs[0]);
    if (node->op == &ops::kPermute) {
      contents = Permute(contents, Inverse(OrderOf(*node)));
    } else if (node->op == &ops::kSlice) {
      contents = SliceScatter(parent, contents, node->axis(), node->ints[1], node->ints[2]);
    } else {
      Ensure(node->op == &ops::kReshape, "a view is made of movement nodes");
      contents = Reshape(contents, parent.shape());
    }
  }
  return contents;
}

}  // namespace tallow::compiler
