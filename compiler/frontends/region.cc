#include "compiler/frontends/region.h"

#include "compiler/ir/builders/control_flow.h"
#include "compiler/ir/limits.h"

namespace tallow::compiler {
namespace {

Expr Truth(Expr condition) { return Reshape(Cast(condition, DType::kBool), {}); }

int64_t TotalRank(const Graph& graph) {
  int64_t total = 0;
  for (const Value* output : graph.outputs) total += output->rank();
  return total;
}

bool GiveSameKinds(const Graph& a, const Graph& b) {
  return std::equal(
      a.outputs.begin(), a.outputs.end(), b.outputs.begin(), b.outputs.end(),
      [](const Value* x, const Value* y) { return x->type == y->type && x->rank() == y->rank(); });
}

}  // namespace

void Region::AtNode(const Origin& origin, const std::function<void()>& lower) {
  Module& module = builder_.module();
  module.progress({});
  kExportedNodes.Check(module.origins.size());
  module.origins.push_back(origin);
  const uint32_t outer = builder_.debug_handle();
  builder_.set_debug_handle(module.origins.size() - 1);
  Blame({origin.module_path, origin, ""}, lower);
  builder_.set_debug_handle(outer);
}

Expr Region::WithShortSizes(Expr x) {
  constexpr size_t kLongest = 1000;
  Dims shape = x.shape();
  for (SymInt& size : shape) {
    if (size.is_constant() || size.text().size() <= kLongest) continue;
    const auto [known, is_new] = long_sizes_.emplace(size.text(), 0);
    if (is_new)
      known->second = builder_.Bind(builder_.Integer(size),
                                    {std::max<int64_t>(size.bounds().min, 0), size.bounds().max});
    size = known->second;
  }
  return Reshape(x, shape);
}

bool Region::IsLocal(const SymInt& size) const {
  std::vector<std::string> names;
  size.CollectSymbols(&names);
  for (int number = first_symbol_; number < builder_.module().data_symbol_count; ++number) {
    if (std::count(names.begin(), names.end(), Text("u", number)) != 0) return true;
  }
  return false;
}

Region::Block Region::Build(const List<Expr>& operands, size_t variables, const Body& body) {
  Module& module = builder_.module();
  Block block = std::make_unique<Region>(module, known_);
  Builder& inner = block->builder_;
  inner.set_debug_handle(builder_.debug_handle());
  block->first_symbol_ = module.data_symbol_count;
  const auto input_like = [&](Expr x) {
    return inner(block->graph_.inputs.emplace_back(module.NewValue(x.type(), x.shape())));
  };
  for (const auto& [name, contents] : state_) block->state_[name] = input_like(contents);
  List<Expr> inputs;
  for (const Expr& operand : operands) {
    const bool varies = inputs.size() < variables;
    Expr& input = inputs.emplace_back(input_like(operand));
    if (varies) continue;
    if (Value* folded = known_.Folded(operand).value(); folded->constant) {
      input = inner(folded);
    } else if (const std::optional<Dims> sizes = known_.Sizes(operand)) {
      input = Reshape(TensorOfSizes(inner, *sizes, operand.type()), operand.shape());
    }
  }
  const List<Expr> outputs = body(*block, inputs);
  for (const auto& [name, contents] : block->state_)
    block->graph_.outputs.push_back(contents.value());
  Ensure(block->state_.size() == state_.size(), "a block adds no state");
  for (const Expr& output : outputs) block->graph_.outputs.push_back(output.value());
  return block;
}

void Region::Probe(const List<Expr>& operands, size_t variables, const Body& body) {
  Build(operands, variables, body);
}

List<Expr> Region::Add(Node node, const List<Expr>& operands, const Block& first,
                       const Block& second) {
  for (const auto& [name, contents] : state_) node.inputs.push_back(contents.value());
  for (const Expr& operand : operands) node.inputs.push_back(operand.value());
  for (const Value* output : second->graph_.outputs)
    node.outputs.push_back(builder_.module().NewValue(output->type, output->shape));
  node.blocks = {first->graph_, second->graph_};
  const std::vector<Value*>& outputs = builder_.Add(std::move(node))->outputs;
  auto next = outputs.begin();
  for (auto& [name, contents] : state_) contents = builder_(*next++);
  List<Expr> results;
  while (next != outputs.end()) results.push_back(builder_(*next++));
  return results;
}

List<Expr> Region::Insist(Expr holds, const List<Expr>& operands, const Body& body) {
  if (const std::optional<Dims> known = known_.Sizes(holds)) {
    builder_.Guard((*known)[0], Text((*known)[0], ", as the other branch has no fitting shapes"));
  } else {
    AssertAll(holds);
  }
  return body(*this, operands);
}

List<Expr> Region::If(Expr condition, const List<Expr>& operands, const Body& then,
                      const Body& otherwise) {
  condition = Truth(condition);
  std::optional<Dims> known = known_.Sizes(condition);
  if (known && (*known)[0].is_constant())
    return ((*known)[0] != 0 ? then : otherwise)(*this, operands);

  // With these shapes, the model's own runtime would fail in such a branch too.
  const auto attempt = [&](const Body& body) -> Block {
    try {
      return Build(operands, 0, body);
    } catch (const Failure& failure) {
      if (failure.error() != Error::kBadOperands) throw;
      return nullptr;
    }
  };
  const Block blocks[] = {attempt(then), attempt(otherwise)};
  if (blocks[0] == nullptr) return Insist(Not(condition), operands, otherwise);
  if (blocks[1] == nullptr) return Insist(condition, operands, then);
  Graph& first = blocks[0]->graph_;
  Graph& second = blocks[1]->graph_;
  if (!GiveSameKinds(first, second)) {
    if (!known) Unsupported("its branches give results of different ranks or types");
    // That is how exporters squeeze a free size, which was 1 when they traced the model.
    return TotalRank(first) <= TotalRank(second) ? Insist(condition, operands, then)
                                                 : Insist(Not(condition), operands, otherwise);
  }

  std::vector<std::pair<size_t, int>> local;
  std::vector<Dims> shapes;
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    Dims& shape = shapes.emplace_back(first.outputs[i]->shape);
    for (int axis = 0; axis < first.outputs[i]->rank(); ++axis) {
      const SymInt& other = second.outputs[i]->shape[axis];
      if (blocks[0]->IsLocal(shape[axis]) || blocks[1]->IsLocal(other)) {
        local.emplace_back(i, axis);
      } else if (shape[axis] != other) {
        if (!known) known = known_.Read(condition, {0, 1});
        shape[axis] = other + (*known)[0] * (shape[axis] - other);
      }
    }
  }
  Node node;
  node.kind = NodeKind::kIf;
  node.inputs = {condition.value()};
  if (!local.empty()) {
    // Results are placed before a branch runs, so it is run for their sizes first.
    const std::map<std::string, Expr> before = state_;
    const auto measuring = [&](const Body& body) {
      return Build(operands, 0, [&](Region& region, const List<Expr>& inputs) {
        const std::map<std::string, Expr> own = region.state_;
        const List<Expr> outputs = body(region, inputs);
        region.state_ = own;
        List<Expr> sizes;
        for (const auto& [i, axis] : local)
          sizes.push_back(region.builder_.Integer(outputs[i - own.size()].size(axis)));
        return sizes;
      });
    };
    const Block for_then = measuring(then);
    const List<Expr> sizes = Add(node, operands, for_then, measuring(otherwise));
    state_ = before;
    for (size_t k = 0; k < local.size(); ++k)
      shapes[local[k].first][local[k].second] = builder_.Bind(sizes[k], {0, kUnbounded});
  }
  const auto is_free = [](const Dims& shape) { return !Count(shape).is_constant(); };
  node.has_stages = std::any_of(shapes.begin(), shapes.end(), is_free) ||
                    std::any_of(operands.begin(), operands.end(),
                                [&](const Expr& x) { return is_free(x.shape()); });
  for (const Block& block : blocks) {
    std::vector<Value*>& outputs = block->graph_.outputs;
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = Reshape(block->builder_(outputs[i]), shapes[i]).value();
  }
  return Add(std::move(node), operands, blocks[0], blocks[1]);
}

List<Expr> Region::While(const List<Expr>& operands, size_t variables, const Body& condition,
                         const Body& body) {
  const Block test = Build(operands, variables, [&](Region& region, const List<Expr>& inputs) {
    const std::map<std::string, Expr> before = region.state_;
    const Expr holds = Truth(condition(region, inputs)[0]);
    for (const auto& [name, contents] : before) {
      if (region.state_[name].value() != contents.value())
        Unsupported("its condition changes the model's state");
    }
    return List<Expr>{holds};
  });
  test->graph_.outputs = {test->graph_.outputs.back()};
  const Block step = Build(operands, variables, [&](Region& region, const List<Expr>& inputs) {
    List<Expr> next = body(region, inputs);
    Ensure(next.size() == variables, "a loop's body gives each variable");
    for (size_t i = 0; i < variables; ++i) {
      const Dims& shape = inputs[i].shape();
      if (Count(shape) == 1 && Count(next[i].shape()) == 1) next[i] = Reshape(next[i], shape);
      for (int axis = 0; axis < std::max(next[i].rank(), inputs[i].rank()); ++axis) {
        const SymInt same =
            next[i].rank() == inputs[i].rank() ? IsEqual(next[i].size(axis), shape[axis]) : 0;
        if (same == 0) Unsupported("one of its variables changes its shape from step to step");
        region.builder_.Guard(same, Text(next[i].size(axis), " == ", shape[axis], " in a loop"));
      }
      next[i] = Reshape(Cast(next[i], inputs[i].type()), shape);
    }
    return next;
  });
  Node node;
  node.kind = NodeKind::kWhile;
  return Add(std::move(node), operands, test, step);
}

}  // namespace tallow::compiler
