#include "compiler/frontends/pt2/formula_parser.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using compiler::SymInt;

SymInt S() { return SymInt::Of({"s", {1, 100}, 7, false}); }
SymInt T() { return SymInt::Of({"t", {0, compiler::kUnbounded}, 3, false}); }

SymInt Parse(const std::string& text) {
  return compiler::ParseFormula(
             text,
             [](const std::string& name) {
               return compiler::Number{name == "s" || name == "L['x'].size()[0]" ? S() : T()};
             })
      .value;
}

TEST(SymInt, EqualExpressionsHaveOneForm) {
  EXPECT_EQ((S() + 1) * (T() + 2), T() * S() + 2 + T() + S() * 2);
  EXPECT_EQ(S() * T() * 6 / (S() * 3), T() * 2);
  EXPECT_EQ((S() * 4 + 7) % 2, 1);
  EXPECT_EQ(Min(S(), 100), S());
  EXPECT_EQ(Max(S(), T()), Max(T(), S()));
  EXPECT_NE(S() / 2 * 2, S());
}

TEST(SymInt, HasBounds) {
  EXPECT_EQ(((S() - 3) / 2).bounds().min, -1);
  EXPECT_EQ(((S() - 3) / 2).bounds().max, 48);
  EXPECT_EQ((S() * T() - 5).bounds().max, compiler::kUnbounded);
  EXPECT_EQ(IsLess(S(), 0), 0);
}

// The expected values are Python's, for s = 7 and t = 3.
TEST(Formula, ReadsSympyAndPython) {
  const std::pair<const char*, int64_t> cases[] = {
      {"Add(Mul(Integer(-2), Symbol('s', positive=True, integer=True)), Integer(1))", -13},
      {"FloorDiv(Pow(Symbol('s'), Integer(2)), Symbol('t', integer=True))", 16},
      {"TruncToInt(Mul(Float('-1.5', precision=53), ToFloat(Symbol('s'))))", -10},
      {"RoundToInt(IntTrueDiv(Symbol('s'), Integer(2)))", 4},
      {"GreaterThan(Symbol('s'), Integer(7))", 1},
      {"Piecewise(ExprCondPair(Integer(5), Equality(Symbol('t'), Integer(4))), "
       "ExprCondPair(Integer(6), true))",
       6},
      {"L['x'].size()[0] // 2 != 1 and not max(t, 2) % 2 == 0", 1},
      {"2 + 3*s**2 - -t", 152},
      {"math.ceil(s / 2e0)", 4},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(Parse(text).hint(), expected) << text;
}

TEST(Formula, RefusesWhatItCannotRead) {
  for (const std::string& text :
       {std::string("s +"), std::string("Zeta(s)"), std::string("Symbol('s")}) {
    EXPECT_THAT(MessageOf([&] { Parse(text); }), testing::HasSubstr("is not supported"));
  }
  EXPECT_THAT(MessageOf([&] { Parse(std::string(9999, '(')); }), testing::HasSubstr("nesting"));
}

}  // namespace
}  // namespace tallow::test
