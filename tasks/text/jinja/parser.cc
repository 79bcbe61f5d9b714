#include "tasks/text/jinja/parser.h"

#include <algorithm>
#include <optional>

#include "tasks/json.h"
#include "tasks/text/jinja/lexer.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks::jinja {
namespace {

constexpr size_t kMostSourceBytes = 1 << 20;
// Of the tree, and of the parser's own recursion, which takes more stack for each level.
constexpr int kMostDepth = 200;
constexpr int kMostNesting = 48;

void Adopt(Node& node, Node part) {
  node.depth = std::max(node.depth, part.depth + 1);
  if (node.depth > kMostDepth) Fail("it nests too deep");
  node.parts.push_back(std::move(part));
}

template <typename... Parts>
Node Make(Node::Kind kind, std::string_view text, Parts... parts) {
  Node node = {kind, Text(text)};
  (Adopt(node, std::move(parts)), ...);
  return node;
}

Node Literal(Value value) { return {Node::kLiteral, {}, {}, std::move(value)}; }

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Node Run() {
    Node block = Block({});
    if (Peek().kind != Token::kEnd) Unexpected();
    return block;
  }

 private:
  using Words = std::initializer_list<std::string_view>;

  struct Nested {
    explicit Nested(Parser& parser) : count(parser.nesting_) {
      if (++count > kMostNesting) Fail("it nests too deep");
    }
    ~Nested() { --count; }
    int& count;
  };

  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  bool Is(Words words, size_t ahead = 0) const {
    const Token& token = Peek(ahead);
    return (token.kind == Token::kMark || token.kind == Token::kName) &&
           std::find(words.begin(), words.end(), token.text) != words.end();
  }
  const std::string& Next() { return tokens_[std::min(at_++, tokens_.size() - 1)].text; }
  bool Accept(std::string_view word) { return Is({word}) && !Next().empty(); }
  [[noreturn]] void Unexpected() const {
    Fail(Text("it has '", ReplaceInvalid(Peek().text.substr(0, 40)),
              "' where that is not supported"));
  }
  void Expect(std::string_view word) {
    if (!Accept(word)) Unexpected();
  }
  std::string Name() {
    if (Peek().kind != Token::kName) Unexpected();
    return Next();
  }

  // Up to a tag that begins with one of the words, which is then next.
  Node Block(Words ends) {
    const Nested nested(*this);
    Node block = {Node::kBlock};
    while (Peek().kind != Token::kEnd) {
      if (Peek().kind == Token::kText) {
        Adopt(block, Make(Node::kPrint, "", Literal(Next())));
      } else if (Accept("{{")) {
        Adopt(block, Make(Node::kPrint, "", Tuple(&Parser::Expression)));
        Expect("}}");
      } else {
        Expect("{%");
        if (Is(ends)) break;
        Adopt(block, Statement());
        Expect("%}");
      }
    }
    return block;
  }

  Node Body(Words ends) {
    Expect("%}");
    return Block(ends);
  }

  Node WholeBody(std::string_view end) {
    Node body = Body({end});
    Expect(end);
    return body;
  }

  Node Statement() {
    if (Accept("if")) return If();
    if (Accept("for")) return For();
    if (Accept("set")) return Set();
    if (Accept("macro")) return Macro();
    if (Accept("generation")) return WholeBody("endgeneration");
    if (Accept("break")) return {Node::kBreak};
    if (Accept("continue")) return {Node::kContinue};
    Unexpected();
  }

  Node If() {
    const Nested nested(*this);
    Node node = Make(Node::kIf, "", Tuple(&Parser::Expression));
    Adopt(node, Body({"elif", "else", "endif"}));
    Adopt(node, Accept("elif") ? If() : Otherwise("endif"));
    return node;
  }

  Node Otherwise(std::string_view end) {
    if (Accept("else")) return WholeBody(end);
    Expect(end);
    return {Node::kBlock};
  }

  Node For() {
    Node node = Make(Node::kFor, "", Tuple(&Parser::Primary));
    Expect("in");
    Adopt(node, Tuple(&Parser::Or));
    Adopt(node, Accept("if") ? Expression() : Literal(true));
    Adopt(node, Body({"else", "endfor"}));
    Adopt(node, Otherwise("endfor"));
    return node;
  }

  Node Set() {
    Node node = Make(Node::kSet, "", Tuple(&Parser::Postfix));
    Adopt(node,
          Accept("=") ? Tuple(&Parser::Expression) : Make(Node::kCapture, "", WholeBody("endset")));
    return node;
  }

  Node Macro() {
    Node node = Make(Node::kMacro, Name());
    Expect("(");
    Separated(")", [&] {
      const std::string name = Name();
      Adopt(node, Make(Node::kKeyword, name, Accept("=") ? Expression() : Literal({})));
    });
    Adopt(node, WholeBody("endmacro"));
    std::rotate(node.parts.begin(), node.parts.end() - 1, node.parts.end());
    return node;
  }

  template <typename Function>
  void Separated(std::string_view end, const Function& read) {
    while (!Accept(end)) {
      read();
      if (!Is({end})) Expect(",");
    }
  }

  Node Tuple(Node (Parser::*read)()) {
    Node first = (this->*read)();
    if (!Is({","})) return first;
    Node tuple = Make(Node::kTuple, "", std::move(first));
    while (Accept(",") && !Is({")", "}}", "%}"})) Adopt(tuple, (this->*read)());
    return tuple;
  }

  Node Expression() {
    const Nested nested(*this);
    Node value = Or();
    while (Accept("if")) {
      Node choice = Make(Node::kChoice, "", Or(), std::move(value));
      Adopt(choice, Accept("else") ? Expression() : Literal({}));
      value = std::move(choice);
    }
    return value;
  }

  Node Chain(Words operators, Node (Parser::*read)()) {
    Node left = (this->*read)();
    while (Is(operators)) {
      Node both = Make(Node::kBinary, Next(), std::move(left));
      Adopt(both, (this->*read)());
      left = std::move(both);
    }
    return left;
  }

  Node Or() { return Chain({"or"}, &Parser::And); }
  Node And() { return Chain({"and"}, &Parser::Not); }
  Node Sum() { return Chain({"+", "-"}, &Parser::Concatenation); }
  Node Concatenation() { return Chain({"~"}, &Parser::Product); }
  Node Product() { return Chain({"*", "/", "//", "%"}, &Parser::Filtered); }

  Node Not() {
    if (!Accept("not")) return Comparison();
    const Nested nested(*this);
    return Make(Node::kUnary, "not", Not());
  }

  // a < b < c is a < b and b < c.
  Node Comparison() {
    Node left = Sum();
    std::optional<Node> all;
    while (Is({"==", "!=", "<", "<=", ">", ">=", "in"}) || (Is({"not"}) && Is({"in"}, 1))) {
      const bool is_negated = Accept("not");
      Node link = Make(Node::kBinary, Next(), std::move(left));
      const size_t first = at_;
      Adopt(link, Sum());
      left = Is({"==", "!=", "<", "<=", ">", ">=", "in"}) && at_ - first < 32
                 ? link.parts[1]
                 : Make(Node::kBreak, "");
      if (is_negated) link = Make(Node::kUnary, "not", std::move(link));
      all = all ? Make(Node::kBinary, "and", std::move(*all), std::move(link)) : std::move(link);
    }
    return all ? std::move(*all) : std::move(left);
  }

  Node Signed() {
    if (!Is({"-", "+"})) return Postfix();
    const Nested nested(*this);
    const std::string sign = Next();
    return Make(Node::kUnary, sign, Signed());
  }

  Node Filtered() {
    Node value = Signed();
    while (Is({"|", "is"})) {
      const bool is_test = Next() == "is";
      const bool is_negated = is_test && Accept("not");
      value = Make(is_test ? Node::kTest : Node::kFilter, Name(), std::move(value));
      const Token::Kind next = Peek().kind;
      if (Accept("(")) {
        Arguments(value);
      } else if (is_test &&
                 (Is({"[", "{"}) || (next >= Token::kName && next < Token::kEnd &&
                                     !Is({"else", "or", "and", "if", "is", "in", "not"})))) {
        Adopt(value, Postfix());
      }
      if (is_negated) value = Make(Node::kUnary, "not", std::move(value));
    }
    return value;
  }

  void Arguments(Node& call) {
    Separated(")", [&] {
      if (!Is({"="}, 1)) return Adopt(call, Expression());
      const std::string name = Name();
      Next();
      Adopt(call, Make(Node::kKeyword, name, Expression()));
    });
  }

  Node Postfix() {
    Node value = Primary();
    if (value.kind == Node::kName && Accept("(")) {
      value.kind = Node::kCall;
      Arguments(value);
    }
    while (Is({".", "["})) {
      if (Next() == "[") {
        value = Subscript(std::move(value));
      } else if (Is({"("}, 1)) {
        value = Make(Node::kMethod, Name(), std::move(value));
        Next();
        Arguments(value);
      } else {
        value = Make(Node::kItem, "", std::move(value),
                     Peek().kind == Token::kNumber ? Primary() : Literal(Name()));
      }
    }
    return value;
  }

  Node Subscript(Node value) {
    Node node = Make(Node::kItem, "", std::move(value));
    do {
      Adopt(node, Is({":", "]"}) ? Literal(Value::None()) : Expression());
    } while (node.parts.size() < 4 && Accept(":"));
    Expect("]");
    if (node.parts.size() > 2) node.kind = Node::kSlice;
    if (node.parts.size() == 3) Adopt(node, Literal(Value::None()));
    return node;
  }

  Node Primary() {
    if (Is({"true", "True", "false", "False"})) return Literal(Next().size() == 4);
    if (Accept("none") || Accept("None")) return Literal(Value::None());
    if (Peek().kind == Token::kName) return Make(Node::kName, Next());
    if (Peek().kind == Token::kNumber) {
      const Json number = Json::parse(Peek().text, nullptr, false);
      if (!number.is_number()) Unexpected();
      Next();
      return Literal(number.is_number_float() ? Value(number.get<double>())
                                              : Value(number.get<int64_t>()));
    }
    if (Peek().kind == Token::kString) {
      std::string text;
      while (Peek().kind == Token::kString) text += Next();
      return Literal(std::move(text));
    }
    return Bracketed();
  }

  Node Bracketed() {
    Node node = {Is({"["}) ? Node::kList : Is({"{"}) ? Node::kDict : Node::kTuple};
    if (Accept("[")) {
      Separated("]", [&] { Adopt(node, Expression()); });
    } else if (Accept("{")) {
      Separated("}", [&] {
        Adopt(node, Expression());
        Expect(":");
        Adopt(node, Expression());
      });
    } else {
      Expect("(");
      if (!Is({")"})) node = Tuple(&Parser::Expression);
      Expect(")");
    }
    return node;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

Node Parse(std::string_view source) {
  if (source.size() > kMostSourceBytes) Fail("it has over 1 MiB");
  RequireUtf8(source, "the chat template");
  return Parser(Lex(source)).Run();
}

}  // namespace tallow::tasks::jinja
