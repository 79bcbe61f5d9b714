#include "compiler/frontends/pt2/formula_parser.h"

#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <sstream>
#include <utility>

#include "compiler/ir/limits.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::compiler {
namespace {

using Numbers = std::vector<Number>;

SymInt Bits(const Number& x) {
  return x.is_float ? x.value : SymInt::Apply(SizeOp::ToFloat, x.value);
}
Number FloatOp(SizeOp op, const Number& a, const Number& b) {
  return {SymInt::Apply(op, Bits(a), Bits(b)), true};
}
bool AnyFloat(const Number& a, const Number& b) { return a.is_float || b.is_float; }

Number Add(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? FloatOp(SizeOp::FloatAdd, a, b) : Number{a.value + b.value};
}
Number Multiply(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? FloatOp(SizeOp::FloatMultiply, a, b) : Number{a.value * b.value};
}
Number Negate(const Number& x) { return Multiply(x, {-1}); }
Number Subtract(const Number& a, const Number& b) { return Add(a, Negate(b)); }
Number Divide(const Number& a, const Number& b) { return FloatOp(SizeOp::FloatDivide, a, b); }
Number Floor(const Number& x) {
  return x.is_float ? Number{SymInt::Apply(SizeOp::FloatFloor, x.value)} : x;
}
Number Ceil(const Number& x) { return Negate(Floor(Negate(x))); }
Number FloorDivide(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? Floor(Divide(a, b)) : Number{a.value / b.value};
}
Number Modulo(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? Subtract(a, Multiply(FloorDivide(a, b), b)) : Number{a.value % b.value};
}
Number Power(const Number& a, const Number& b) {
  constexpr int64_t kMaxExponent = 8;
  const int64_t exponent = b.value.constant();
  if (AnyFloat(a, b)) return FloatOp(SizeOp::FloatPower, a, b);
  if (!b.value.is_constant() || exponent < 0 || exponent > kMaxExponent) {
    const Number power = FloatOp(SizeOp::FloatPower, a, b);
    return b.value.bounds().min >= 0 ? Floor(power) : power;
  }
  return {Count(Dims(exponent, a.value))};
}

Number Less(const Number& a, const Number& b) {
  return {AnyFloat(a, b) ? FloatOp(SizeOp::FloatLess, a, b).value : IsLess(a.value, b.value)};
}
Number Not(const Number& x) { return {IsEqual(x.value, 0)}; }
Number And(const Number& a, const Number& b) { return {Min(a.value, b.value)}; }
Number Or(const Number& a, const Number& b) { return {Max(a.value, b.value)}; }
Number Greater(const Number& a, const Number& b) { return Less(b, a); }
Number IsNotNan(const Number& x) {
  return x.is_float ? Or(Less(x, Number::Float(HUGE_VAL)), Less({0}, x)) : Number{1};
}
Number LessEqual(const Number& a, const Number& b) {
  return And(Not(Less(b, a)), And(IsNotNan(a), IsNotNan(b)));
}
Number GreaterEqual(const Number& a, const Number& b) { return LessEqual(b, a); }
Number Equal(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? And(LessEqual(a, b), LessEqual(b, a)) : Number{IsEqual(a.value, b.value)};
}
Number NotEqual(const Number& a, const Number& b) { return Not(Equal(a, b)); }

// Exact for the bits of floats too, as one of the two products is zero.
Number Choose(const Number& condition, const Number& a, const Number& b) {
  const bool is_float = AnyFloat(a, b);
  const auto part = [&](const SymInt& factor, const Number& x) {
    return is_float ? SymInt::Unsimplified(SizeOp::Multiply, factor, Bits(x)) : factor * x.value;
  };
  return {part(condition.value, a) + part(1 - condition.value, b), is_float};
}
Number Smaller(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? Choose(Less(b, a), b, a) : Number{Min(a.value, b.value)};
}
Number Larger(const Number& a, const Number& b) {
  return AnyFloat(a, b) ? Choose(Less(a, b), b, a) : Number{Max(a.value, b.value)};
}
Number Truncate(const Number& x) { return Choose(Less(x, {0}), Ceil(x), Floor(x)); }
Number Round(const Number& x) {
  const Number half = Number::Float(0.5);
  const Number up = Floor(Add(x, half));
  return Subtract(up, And(Equal(Subtract(up, x), half), Modulo(up, {2})));
}

using Binary = Number (*)(const Number&, const Number&);
using Unary = Number (*)(const Number&);

template <typename Function>
Function Lookup(std::initializer_list<std::pair<const char*, Function>> table,
                const std::string& name) {
  for (const auto& [names, function] : table) {
    if (Text(" ", names, " ").find(" " + name + " ") != std::string::npos) return function;
  }
  return nullptr;
}

}  // namespace

std::optional<Number> ApplyFunction(const std::string& name, const Numbers& arguments) {
  const Unary unary = Lookup<Unary>(
      {{"Integer Identity pos", [](const Number& x) { return x; }},
       {"Float ToFloat float sym_float", [](const Number& x) { return Number{Bits(x), true}; }},
       {"TruncToInt int trunc sym_int", Truncate},
       {"TruncToFloat", [](const Number& x) { return Number{Bits(Truncate(x)), true}; }},
       {"FloorToInt floor", Floor},
       {"CeilToInt ceil ceiling", Ceil},
       {"RoundToInt round", Round},
       {"Not sym_not not_", Not},
       {"neg", Negate},
       {"Abs abs", [](const Number& x) { return Larger(x, Negate(x)); }},
       {"OpaqueUnaryFn_sqrt sqrt _sym_sqrt",
        [](const Number& x) { return Power(x, Number::Float(0.5)); }}},
      name);
  if (unary != nullptr && arguments.size() == 1) return unary(arguments[0]);
  if (name == "Piecewise" && arguments.size() >= 2 && arguments.size() % 2 == 0) {
    Number result = arguments[arguments.size() - 2];
    for (size_t i = arguments.size() - 2; i > 0; i -= 2) {
      result = Choose(arguments[i - 1], arguments[i - 2], result);
    }
    return result;
  }
  const Binary binary = Lookup<Binary>({{"Add add", Add},
                                        {"sub", Subtract},
                                        {"Mul mul", Multiply},
                                        {"Pow PowByNatural FloatPow pow", Power},
                                        {"FloorDiv CleanDiv floordiv", FloorDivide},
                                        {"IntTrueDiv FloatTrueDiv Rational truediv", Divide},
                                        {"Mod PythonMod mod", Modulo},
                                        {"Min min sym_min", Smaller},
                                        {"Max max sym_max", Larger},
                                        {"Equality Eq eq", Equal},
                                        {"Unequality Ne ne", NotEqual},
                                        {"StrictLessThan lt", Less},
                                        {"LessThan le", LessEqual},
                                        {"StrictGreaterThan gt", Greater},
                                        {"GreaterThan ge", GreaterEqual},
                                        {"And and_", And},
                                        {"Or or_", Or}},
                                       name);
  if (binary == nullptr || arguments.size() < 2) return std::nullopt;
  Number result = arguments[0];
  for (size_t i = 1; i < arguments.size(); ++i) result = binary(result, arguments[i]);
  return result;
}

namespace {

struct Infix {
  const char* sign;
  int precedence;
  Binary apply;
};
constexpr int kNotPrecedence = 3;
constexpr int kMinusPrecedence = 7;
// A sign comes before any that it starts with.
constexpr Infix kInfixes[] = {{"or ", 1, Or},         {"and ", 2, And},     {"==", 4, Equal},
                              {"!=", 4, NotEqual},    {"<=", 4, LessEqual}, {">=", 4, GreaterEqual},
                              {"<", 4, Less},         {">", 4, Greater},    {"+", 5, Add},
                              {"-", 5, Subtract},     {"**", 8, Power},     {"*", 6, Multiply},
                              {"//", 6, FloorDivide}, {"/", 6, Divide},     {"%", 6, Modulo}};

class Parser {
 public:
  Parser(const std::string& text, const Resolver& resolve, const Corrections& corrections)
      : text_(text), resolve_(resolve), corrections_(corrections) {}

  Number ParseAll() {
    const Number result = ParseExpression(0);
    if (Peek() != '\0') Fail();
    return result;
  }

 private:
  [[noreturn]] void Fail() const {
    Unsupported(Text("the size expression ", text_.substr(0, 300), " is not supported"));
  }

  char Peek() {
    while (text_[at_] == ' ') ++at_;
    return text_[at_];
  }
  bool Sees(const std::string& token) {
    Peek();
    return text_.compare(at_, token.size(), token) == 0;
  }
  bool Take(const std::string& token) {
    if (!Sees(token)) return false;
    at_ += token.size();
    return true;
  }
  std::string TakeThrough(char last) {
    const size_t end = text_.find(last, at_);
    if (end == std::string::npos) Fail();
    const size_t begin = std::exchange(at_, end + 1);
    return text_.substr(begin, at_ - begin);
  }
  std::string TakeWord() {
    const size_t begin = at_;
    while (std::isalnum(static_cast<unsigned char>(text_[at_])) != 0 || text_[at_] == '_' ||
           text_[at_] == '.') {
      ++at_;
    }
    return text_.substr(begin, at_ - begin);
  }

  Number ParseExpression(int least_precedence) {
    kSizeDepth.Check(++depth_);
    Number left = ParseOperand();
    for (;;) {
      const auto* infix =
          std::find_if(std::begin(kInfixes), std::end(kInfixes),
                       [&](const Infix& candidate) { return Sees(candidate.sign); });
      if (infix == std::end(kInfixes) || infix->precedence < least_precedence) break;
      Take(infix->sign);
      left = infix->apply(left, ParseExpression(infix->precedence + 1));
    }
    --depth_;
    return left;
  }

  Number ParseOperand() {
    if (Take("not ")) return Not(ParseExpression(kNotPrecedence));
    if (Take("-")) return Negate(ParseExpression(kMinusPrecedence));
    for (const auto& [open, close] : {std::pair{"(", ")"}, {"'", "'"}}) {
      if (!Take(open)) continue;
      const Number inner = ParseExpression(0);
      if (!Take(close)) Fail();
      return inner;
    }
    if (Take("Symbol('")) {
      std::string name = TakeThrough('\'');
      name.pop_back();
      TakeThrough(')');
      return resolve_(name);
    }
    if (std::isdigit(static_cast<unsigned char>(Peek())) != 0) return ParseLiteral();
    const size_t start = at_;
    std::string word = TakeWord();
    if (word.empty()) Fail();
    if (word == "True" || word == "true") return {1};
    if (word == "False" || word == "false") return {0};
    if (Take("(")) {
      const std::optional<Number> result =
          ApplyFunction(word.substr(word.rfind('.') + 1), ParseArguments());
      if (!result) Fail();
      const auto corrected = corrections_.find(std::string_view(text_).substr(start, at_ - start));
      return corrected != corrections_.end() ? corrected->second : *result;
    }
    while (text_[at_] == '[' || text_[at_] == '.' || Sees("()")) {
      word += text_[at_] == '.' ? TakeWord() : TakeThrough(text_[at_] == '[' ? ']' : ')');
    }
    return resolve_(word);
  }

  Numbers ParseArguments() {
    Numbers arguments;
    do {
      if (Take("precision=")) {
        TakeWord();
      } else if (Take("ExprCondPair(")) {
        if (arguments.size() % 2 != 0 || Sees("ExprCondPair(")) Fail();
        arguments.push_back(ParseExpression(0));
        if (!Take(",")) Fail();
        arguments.push_back(ParseExpression(0));
        if (!Take(")")) Fail();
      } else {
        arguments.push_back(ParseExpression(0));
      }
    } while (Take(","));
    if (!Take(")")) Fail();
    return arguments;
  }

  Number ParseLiteral() {
    std::string word = TakeWord();
    if (word.back() == 'e' && (text_[at_] == '-' || text_[at_] == '+')) {
      word += text_[at_++];
      word += TakeWord();
    }
    int64_t integer = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), integer);
    if (error == std::errc() && end == word.data() + word.size()) return {integer};
    std::istringstream stream(word);
    stream.imbue(std::locale::classic());
    double real = 0;
    if (!(stream >> real) || !stream.eof()) Fail();
    return Number::Float(real);
  }

  const std::string& text_;
  const Resolver& resolve_;
  const Corrections& corrections_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Number Number::Float(double value) { return {BitsOf(value), true}; }

Number ParseFormula(const std::string& text, const Resolver& resolve,
                    const Corrections& corrections) {
  return Parser(text, resolve, corrections).ParseAll();
}

}  // namespace tallow::compiler
