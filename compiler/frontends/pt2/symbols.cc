#include "compiler/frontends/pt2/symbols.h"

#include <regex>

namespace tallow::compiler {
namespace {

// PyTorch records a minimum of 2 for sizes that may be 1, and does not enforce it either.
Interval Relaxed(Interval range) {
  return {range.min == 2 ? 1 : std::max<int64_t>(range.min, 0), range.max};
}

// scale * symbol + shift
struct LinearForm {
  std::string symbol;
  int64_t scale = 0;
  int64_t shift = 0;
};

std::optional<LinearForm> AsLinear(const std::string& text) {
  const Number number = ParseFormula(
      text, [](const std::string& name) { return Number{SymInt::Of({name, {}, 0, false})}; });
  const std::vector<Term>& terms = number.value.terms();
  if (number.is_float || terms.size() != 1 || terms[0].factors.size() != 1 ||
      terms[0].factors[0]->op != SizeOp::Symbol || terms[0].coefficient < 1) {
    return std::nullopt;
  }
  return LinearForm{terms[0].factors[0]->facts.name, terms[0].coefficient, number.value.constant()};
}

// The name that PyTorch gives to the placeholder of the input at this path.
std::string PlaceholderName(const std::string& path) {
  std::string name;
  for (const char letter : path.substr(1)) {
    if (letter == '\'' || letter == '"' || letter == ']' || (letter == '[' && name.empty()))
      continue;
    const auto code = static_cast<unsigned char>(letter);
    name += std::isalnum(code) != 0 ? static_cast<char>(std::tolower(code)) : '_';
  }
  return name;
}

}  // namespace

Number Symbols::ResolveSymbol(const std::string& name) const {
  const auto found = known_.find(name);
  if (found == known_.end()) throw MissingOperand("the size " + name);
  return found->second;
}

Number Symbols::Evaluate(const Formula& formula) {
  try {
    return EvaluateStrictly(formula);
  } catch (const MissingOperand&) {
    // An example that was cut from a larger tensor has the symbols of that in its strides.
    if (!formula.is_of_layout || !formula.hint) throw;
    return {*formula.hint};
  }
}

Number Symbols::EvaluateStrictly(const Formula& formula) {
  auto found = evaluated_.find(formula.text);
  if (found == evaluated_.end()) {
    const Number number = ParseFormula(
        formula.text, [&](const std::string& name) { return ResolveSymbol(name); }, corrections_);
    found = evaluated_.emplace(formula.text, number).first;
  }
  Number number = found->second;
  if (formula.kind == Argument::kFloat && !number.is_float) {
    number = {SymInt::Apply(SizeOp::ToFloat, number.value), true};
  }
  return number;
}

bool Symbols::Correct(const Formula& formula, const Number& value) {
  const std::string function = formula.text.substr(0, formula.text.find('('));
  return function.find("ToInt") != std::string::npos && evaluated_.count(formula.text) == 0 &&
         corrections_.emplace(formula.text, value).second;
}

void Symbols::Restore(const Meanings& meanings) {
  if (known_.size() != meanings.known.size() || corrections_.size() != meanings.corrections.size())
    evaluated_.clear();
  known_ = meanings.known;
  corrections_ = meanings.corrections;
}

Dims Symbols::Shape(const std::vector<Formula>& sizes) {
  Dims shape;
  for (const Formula& size : sizes) {
    const Number number = Evaluate(size);
    shape.push_back(number.is_float ? SymInt::Apply(SizeOp::FloatFloor, number.value)
                                    : number.value);
  }
  return shape;
}

std::optional<std::string> Symbols::Undefined(const Formula& formula) const {
  const std::string start = "Symbol('";
  if (formula.text.rfind(start, 0) != 0) return std::nullopt;
  std::string name = formula.text.substr(start.size());
  name.resize(std::min(name.size(), name.find('\'')));
  return known_.count(name) == 0 ? std::optional(name) : std::nullopt;
}

Interval Symbols::RangeOf(const std::string& name) const {
  const auto range = program_.ranges.find(name);
  if (range == program_.ranges.end()) return {};
  if (range->second.min > range->second.max) Unsupported("the range of " + name + " is empty");
  return range->second;
}

bool Symbols::TryBind(const InputSize& size, bool allow_derived, Method& method,
                      InputRange* range) {
  const std::optional<LinearForm> linear = AsLinear(size.formula->text);
  if (!linear || known_.count(linear->symbol) != 0) return false;
  if (!allow_derived && (linear->scale != 1 || linear->shift != 0)) return false;
  Interval root = RangeOf(linear->symbol);
  if (size.dimension >= 0) {
    root = Relaxed(root);
    // The least value for which the size is not negative.
    root.min = std::max(root.min, -(SymInt(linear->shift) / linear->scale).constant());
  }
  const Interval bounds =
      (SymInt::Of({"", root, 0, false}) * linear->scale + linear->shift).bounds();
  const SymInt symbol = SymInt::Of({size.name, bounds, size.formula->hint.value_or(2), false});
  method.bindings.push_back({symbol, size.input, size.dimension});
  Define(linear->symbol, {(symbol - linear->shift) / linear->scale});
  *range = {bounds, linear->scale};
  return true;
}

std::vector<InputRange> Symbols::BindInputs(const std::vector<InputSize>& sizes, Method& method) {
  std::vector<InputRange> ranges(sizes.size());
  std::vector<bool> bound(sizes.size());
  // A symbol is taken from a size that equals it, or else from one that can be solved for it.
  for (const bool allow_derived : {false, true}) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (!bound[i]) bound[i] = TryBind(sizes[i], allow_derived, method, &ranges[i]);
    }
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (bound[i]) continue;
    const Interval bounds = Evaluate(*sizes[i].formula).value.bounds();
    ranges[i].bounds = {std::max<int64_t>(bounds.min, 0), bounds.max};
  }
  return ranges;
}

Number Symbols::ResolveReference(const std::string& reference) {
  static const std::regex form(R"((L.*?)(\.(size|stride)\(\)\[(\d{1,2})\]|\.storage_offset\(\))?)");
  static const std::regex by_position(R"((flat_)?args_(\d{1,6}))");
  constexpr size_t kMaxLength = 1000;  // std::regex recurses
  std::smatch parts;
  if (reference.size() > kMaxLength || !std::regex_match(reference, parts, form)) {
    return ResolveSymbol(reference);
  }
  const ExportedGraph& graph = program_.graph;
  std::vector<const Argument*> inputs;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    if (program_.input_roles[i].kind == Role::kUser) inputs.push_back(&graph.inputs[i]);
  }
  const std::string name = PlaceholderName(parts[1]);
  auto input = std::find_if(inputs.begin(), inputs.end(),
                            [&](const Argument* a) { return a->text == name; });
  if (std::smatch position;
      input == inputs.end() && std::regex_match(name, position, by_position)) {
    input =
        inputs.begin() + std::min<ptrdiff_t>(std::stoi(position[2]), inputs.end() - inputs.begin());
  }
  if (input == inputs.end()) throw MissingOperand(reference);
  if ((*input)->kind == Argument::kInt) return {(*input)->integer};
  if (!parts[2].matched) return Evaluate(graph.scalars.at((*input)->text));
  const TensorMeta& meta = graph.tensors.at((*input)->text);
  if (!parts[3].matched) return EvaluateStrictly(meta.offset);
  return EvaluateStrictly((parts[3] == "size" ? meta.sizes : meta.strides).at(std::stoi(parts[4])));
}

void Symbols::AddGuards(Builder& builder) {
  for (const std::string& code : program_.guards) {
    // PyTorch's own names for inputs, such as L['flat_args'][0], would mean little to people.
    std::string wording = code;
    const auto resolve = [&](const std::string& reference) {
      const Number number = ResolveReference(reference);
      const size_t at = wording.find(reference);
      if (at != std::string::npos) wording.replace(at, reference.size(), number.value.text());
      return number;
    };
    try {
      const Number holds = ParseFormula(code, resolve);
      builder.Guard(holds.value, wording);
    } catch (const MissingOperand&) {
      // No later input has the tensor that the example was cut from.
      const auto has = [&](const char* part) { return code.find(part) != std::string::npos; };
      if (!has("._base") && !has(".stride()") && !has(".storage_offset()")) throw;
    }
  }
  // Ranges of derived sizes, such as 2*s0.
  for (const auto& [text, range] : program_.ranges) {
    if (text.find_first_of("*+-/") == std::string::npos) continue;
    const SymInt size = Evaluate({text, {}}).value;
    if (size.depends_on_data()) continue;
    if (range.max < kUnbounded)
      builder.Guard(IsLess(size, range.max + 1), Text(size, " <= ", range.max));
    const std::optional<LinearForm> linear = AsLinear(text);
    const bool follows_from_two = linear && range.min <= 2 * linear->scale + linear->shift;
    if (range.min > 2 && !follows_from_two) {
      builder.Guard(IsLess(range.min - 1, size), Text(size, " >= ", range.min));
    }
  }
}

}  // namespace tallow::compiler
