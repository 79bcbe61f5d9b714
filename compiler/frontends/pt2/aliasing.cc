#include "compiler/frontends/pt2/aliasing.h"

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
    x = x.builder().Emit(*node.op, {x}, type, node.output()->shape, AttributesOf(node));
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
    if (!runs.empty() && SymInt(size) * stride == runs.back().second) {
      runs.back() = {(SymInt(runs.back().first) * size).constant(), stride};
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

void TensorRef::MayAlias(TensorRef& source, std::function<SymInt()> are_apart) {
  std::shared_ptr<Copies>& copies = source.storage_->copies;
  if (copies == nullptr) copies = std::make_shared<Copies>();
  copies->are_apart.push_back(std::move(are_apart));
  storage_->copies = copies;
  storage_->writes_seen = copies->writes;
}

void TensorRef::RequireUnaffected(Builder& builder) {
  Copies* copies = storage_->copies.get();
  if (copies == nullptr || std::exchange(storage_->writes_seen, copies->writes) == copies->writes)
    return;
  for (const auto& are_apart : std::exchange(copies->are_apart, {})) {
    const SymInt condition = are_apart();
    if (condition == 0)
      Unsupported(
          "it reads a tensor after a write to its conjugate, or to another view that Tallow "
          "copies");
    builder.Guard(condition,
                  "reshape or contiguous makes a copy, as the model then writes in place");
  }
}

Expr TensorRef::Read(Builder& builder) {
  RequireUnaffected(builder);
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
  if (storage_->copies != nullptr) storage_->writes_seen = ++storage_->copies->writes;
}

Expr TensorRef::ReadStorage(Builder& builder, Symbols& symbols, SymInt* offset) {
  Read(builder);
  const Expr base = builder(base_);
  const Dims strides = symbols.Shape(storage_->layout->strides);
  List<int> order(base.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return strides.at(a).hint() > strides.at(b).hint(); });
  SymInt expected = 1;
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

SymInt ReshapeCopies(const TensorMeta& from, const TensorMeta& to, Symbols& symbols) {
  const Dims sizes = symbols.Shape(from.sizes);
  const Dims strides = symbols.Shape(from.strides);
  const Dims wanted = symbols.Shape(to.sizes);
  SymInt copies = IsEqual(Count(sizes), 0);
  SymInt span = 0;  // of the next dimension whose size is not 1
  for (size_t i = sizes.size(); i-- > 0;) {
    // A gap or a jump must fall between two of the new dimensions.
    const SymInt inner = Count(sizes, i + 1);
    SymInt is_within = Min(IsLess(1, sizes[i]), 1 - IsEqual(strides[i], span));
    for (size_t j = 0; j <= wanted.size(); ++j)
      is_within = Min(is_within, 1 - IsEqual(inner, Count(wanted, j)));
    copies = Max(copies, is_within);
    span = span + IsLess(1, sizes[i]) * (strides[i] * sizes[i] - span);
  }
  return copies;
}

SymInt LayoutsDiffer(const TensorMeta& from, const TensorMeta& to, Symbols& symbols) {
  const Dims sizes = symbols.Shape(from.sizes);
  const Dims before = symbols.Shape(from.strides);
  Dims after = symbols.Shape(to.strides);
  if (after.size() != sizes.size()) {  // ravel, which wants it contiguous
    after.resize(sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) after[i] = Count(sizes, i + 1);
  }
  SymInt differ = IsEqual(Count(sizes), 0);
  for (size_t i = 0; i < sizes.size(); ++i)
    differ = Max(differ, Min(IsLess(1, sizes[i]), 1 - IsEqual(before[i], after[i])));
  return differ;
}

Expr WriteThrough(Expr base, Expr view, Expr contents) {
  Builder& builder = base.builder();
  const std::vector<const Node*> chain = Chain(view.value(), base.value());
  const auto has = [&](const Operator& op) {
    return std::any_of(chain.begin(), chain.end(),
                       [&](const Node* node) { return node->op == &op; });
  };
  if (has(ops::kExpand) || has(ops::kAsStrided)) {
    if (has(ops::kBitcast)) Unsupported("it writes through a strided view of another type");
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
      const auto [axis, start, step] = Decode<ops::SliceAttrs>(*node);
      contents = SliceScatter(parent, contents, axis, start, step);
    } else if (node->op == &ops::kBitcast) {
      contents = builder.Emit(ops::kBitcast, {contents}, parent.type(), parent.shape());
    } else {
      Ensure(node->op == &ops::kReshape, "a view is made of movement nodes");
      contents = Reshape(contents, parent.shape());
    }
  }
  return contents;
}

}  // namespace tallow::compiler
