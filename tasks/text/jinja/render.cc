#include "tasks/text/jinja/render.h"

#include <utility>

#include "tasks/text/jinja/builtins.h"

namespace tallow::tasks::jinja {
namespace {

constexpr int kMostDepth = 256;
constexpr size_t kStepCost = 32;

class Renderer {
 public:
  explicit Renderer(Variables variables) { scopes_.push_back(std::move(variables)); }

  std::string Capture(const Node& block) {
    std::string outer = std::exchange(output_, {});
    Execute(block);
    return std::exchange(output_, std::move(outer));
  }

 private:
  enum class Flow : uint8_t { kNext, kContinue, kBreak };

  struct Step {
    explicit Step(Renderer& renderer) : depth(renderer.depth_) {
      renderer.budget_.Spend(kStepCost);
      if (++depth > kMostDepth) Fail("it nests or recurses too deep");
    }
    ~Step() { --depth; }
    int& depth;
  };

  Flow Execute(const Node& node) {
    const Step step(*this);
    switch (node.kind) {
      case Node::kBlock:
        for (const Node& part : node.parts) {
          if (const Flow flow = Execute(part); flow != Flow::kNext) return flow;
        }
        break;
      case Node::kIf:
        return Execute(node.parts[Evaluate(node.parts[0]).IsTrue() ? 1 : 2]);
      case Node::kFor:
        return Loop(node);
      case Node::kSet:
        Assign(node.parts[0], Evaluate(node.parts[1]));
        break;
      case Node::kMacro:
        scopes_.back()[node.text] = Value(node);
        break;
      case Node::kPrint:
        Print(node.parts[0]);
        break;
      default:
        return node.kind == Node::kBreak ? Flow::kBreak : Flow::kContinue;
    }
    return Flow::kNext;
  }

  void Print(const Node& node) {
    const std::string text = Paid(node).Str();
    output_ += text;
  }

  void Assign(const Node& target, const Value& value) {
    if (target.kind == Node::kName) {
      scopes_.back()[target.text] = value;
    } else if (target.kind == Node::kItem && target.parts[1].kind == Node::kLiteral) {
      Evaluate(target.parts[0]).Set(target.parts[1].value, value);
    } else if (target.kind == Node::kTuple && value.items().size() == target.parts.size()) {
      for (size_t i = 0; i < target.parts.size(); ++i)
        Assign(target.parts[i], Value(value.items()[i]));
    } else {
      Fail("it assigns to what cannot take the value");
    }
  }

  static Value LoopVariable(const Value::List& all, size_t i) {
    static const Value::List names = {"index", "index0", "revindex", "revindex0", "first",
                                      "last",  "length", "previtem", "nextitem"};
    const size_t size = all.size();
    return {Value::kDict,
            {Value::Count(i + 1), Value::Count(i), Value::Count(size - i),
             Value::Count(size - i - 1), i == 0, i + 1 == size, Value::Count(size),
             i > 0 ? all[i - 1] : Value(), i + 1 < size ? all[i + 1] : Value()},
            names};
  }

  Flow Loop(const Node& node) {
    const Value source = Evaluate(node.parts[1]);
    Value::List all;
    scopes_.emplace_back();
    for (const Value& element : source.Elements()) {
      budget_.Spend(8 * kStepCost);
      Assign(node.parts[0], element);
      if (Evaluate(node.parts[2]).IsTrue()) all.push_back(element);
    }
    for (size_t i = 0; i < all.size(); ++i) {
      scopes_.back() = {{"loop", LoopVariable(all, i)}};
      Assign(node.parts[0], all[i]);
      if (Execute(node.parts[3]) == Flow::kBreak) break;
    }
    scopes_.pop_back();
    return all.empty() ? Execute(node.parts[4]) : Flow::kNext;
  }

  Value Find(const std::string& name) const {
    // A macro sees its own variables and the template's, and not its caller's.
    for (size_t i = scopes_.size(); i > 0; i = i - 1 == macro_scope_ && i > 1 ? 1 : i - 1) {
      if (const auto found = scopes_[i - 1].find(name); found != scopes_[i - 1].end())
        return found->second;
    }
    return {};
  }

  // For a value that is about to be gone through.
  Value Paid(const Node& node) {
    Value value = Evaluate(node);
    budget_.Spend(value.Weight());
    return value;
  }

  Value CallMacro(const Node& macro, const Arguments& arguments) {
    const size_t outer = std::exchange(macro_scope_, scopes_.size());
    scopes_.emplace_back();
    for (size_t i = 1; i < macro.parts.size(); ++i) {
      const Node& parameter = macro.parts[i];
      Value value = arguments(i - 1, parameter.text);
      if (!value.is_defined()) value = Evaluate(parameter.parts[0]);
      scopes_.back()[parameter.text] = value;
    }
    Value text = Capture(macro.parts[0]);
    scopes_.pop_back();
    macro_scope_ = outer;
    return text;
  }

  Value Call(const Node& node) {
    const bool has_subject = node.kind != Node::kCall;
    const Value subject = has_subject ? Evaluate(node.parts[0]) : Find(node.text);
    Arguments arguments;
    for (size_t i = has_subject ? 1 : 0; i < node.parts.size(); ++i) {
      const Node& part = node.parts[i];
      if (part.kind == Node::kKeyword) {
        arguments.keywords.emplace_back(part.text, Paid(part.parts[0]));
      } else {
        arguments.positional.push_back(Paid(part));
      }
    }
    if (node.kind == Node::kTest) return ApplyTest(node.text, subject, arguments(0), budget_);
    // Templates ask for the length of the conversation once for each message.
    if (node.text != "length" || !subject.is_list()) budget_.Spend(subject.Weight());
    if (node.kind == Node::kFilter) return ApplyFilter(node.text, subject, arguments, budget_);
    if (node.kind == Node::kMethod) return CallMethod(node.text, subject, arguments, budget_);
    if (subject.kind() == Value::kMacro) return CallMacro(subject.macro(), arguments);
    Value result = CallFunction(node.text, arguments);
    budget_.Spend(result.Weight());
    return result;
  }

  Value Binary(const Node& node) {
    if (node.text == "and" || node.text == "or") {
      const Value left = Evaluate(node.parts[0]);
      return left.IsTrue() == (node.text == "or") ? left : Evaluate(node.parts[1]);
    }
    const Value left = Paid(node.parts[0]);
    return ApplyOperator(node.text, left, Paid(node.parts[1]), budget_);
  }

  Value Collect(const Node& node) {
    Value::List items;
    Value::List keys;
    for (const Node& part : node.parts)
      (node.kind == Node::kDict && keys.size() == items.size() ? keys : items)
          .push_back(Evaluate(part));
    if (node.kind == Node::kItem || node.kind == Node::kSlice) {
      const bool is_direct = node.kind == Node::kItem && items[0].kind() != Value::kString;
      budget_.Spend(!is_direct            ? 4 * items[0].Weight()
                    : items[0].has_keys() ? items[0].keys().size()
                                          : 0);
      return node.kind == Node::kItem ? items[0].Get(items[1])
                                      : Slice(items[0], items[1], items[2], items[3]);
    }
    const Value::Kind kind = node.kind == Node::kDict   ? Value::kDict
                             : node.kind == Node::kList ? Value::kList
                                                        : Value::kTuple;
    return {kind, std::move(items), std::move(keys)};
  }

  Value Evaluate(const Node& node) {
    const Step step(*this);
    switch (node.kind) {
      case Node::kLiteral:
        return node.value;
      case Node::kName:
        return Find(node.text);
      case Node::kList:
      case Node::kTuple:
      case Node::kDict:
      case Node::kItem:
      case Node::kSlice:
        return Collect(node);
      case Node::kUnary:
        if (node.text == "not") return !Evaluate(node.parts[0]).IsTrue();
        return ApplyOperator(node.text, Value::Count(0), Evaluate(node.parts[0]), budget_);
      case Node::kBinary:
        return Binary(node);
      case Node::kChoice:
        return Evaluate(node.parts[Evaluate(node.parts[0]).IsTrue() ? 1 : 2]);
      case Node::kCapture:
        return Capture(node.parts[0]);
      case Node::kCall:
      case Node::kMethod:
      case Node::kFilter:
      case Node::kTest:
        return Call(node);
      default:
        Fail("it has too long a chain of comparisons");
    }
  }

  std::vector<Variables> scopes_;
  size_t macro_scope_ = 0;
  std::string output_;
  Budget budget_;
  int depth_ = 0;
};

}  // namespace

std::string Render(const Node& block, Variables variables) {
  // Templates ask whether this function is defined.
  variables["strftime_now"] = true;
  return Renderer(std::move(variables)).Capture(block);
}

}  // namespace tallow::tasks::jinja
