#include "tasks/text/json_grammar.h"

#include <algorithm>
#include <string>

namespace tallow::tasks {

JsonGrammar::JsonGrammar() : character_(kDeadEnd) {
  const auto allow = [&](State first) { character_ = Either(character_, first); };
  allow(Range(' ', '!', kReturn));
  allow(Range('#', '[', kReturn));
  allow(Range(']', 0x7f, kReturn));
  const State one = Range(0x80, 0xbf, kReturn);
  const State two = Range(0x80, 0xbf, one);
  allow(Range(0xc2, 0xdf, one));
  allow(Range(0xe0, 0xe0, Range(0xa0, 0xbf, one)));
  allow(Range(0xe1, 0xec, two));
  allow(Range(0xed, 0xed, Range(0x80, 0x9f, one)));
  allow(Range(0xee, 0xef, two));
  allow(Range(0xf0, 0xf0, Range(0x90, 0xbf, two)));
  allow(Range(0xf1, 0xf3, Range(0x80, 0xbf, two)));
  allow(Range(0xf4, 0xf4, Range(0x80, 0x8f, two)));
  const auto one_of = [&](std::string_view bytes, State next) {
    State first = kDeadEnd;
    for (const char byte : bytes) first = Either(first, Range(byte, byte, next));
    return first;
  };
  // No escape is a surrogate, which could be left without its pair.
  constexpr std::string_view kHex = "0123456789abcefABCEFdD";
  const State last_two = one_of(kHex, one_of(kHex, kReturn));
  const State code = Either(one_of(kHex.substr(0, 20), one_of(kHex, last_two)),
                            one_of("dD", Range('0', '7', last_two)));
  allow(Literal("\\", Either(one_of("\"\\/bfnrt", kReturn), Literal("u", code))));
}

Grammar::State JsonGrammar::Separator(std::string_view mark, State next) {
  return Literal(mark, Either(next, Literal(" ", next)));
}

Grammar::State JsonGrammar::String(int64_t least, int64_t most, State next) {
  if (most >= 0 && least > most) return kDeadEnd;
  const State end = Literal("\"", next);
  State rest = most < 0 ? Declare() : end;
  if (most < 0) Define(rest, Either(end, Call(character_, rest)));
  for (int64_t i = least; i < most; ++i) rest = Either(end, Call(character_, rest));
  for (int64_t i = 0; i < least && rest != kDeadEnd; ++i) rest = Call(character_, rest);
  return Literal("\"", rest);
}

Grammar::State JsonGrammar::Digits(int least, int most, State next) {
  State first = next;
  for (int i = most; i-- > 0;) first = Either(Range('0', '9', first), i < least ? kDeadEnd : next);
  return first;
}

Grammar::State JsonGrammar::AnyNumber(State next) {
  const State digits = Digits(1, 2, next);
  const State signed_digits = Either(digits, Either(Literal("+", digits), Literal("-", digits)));
  const State exponent = Either(next, Literal("e", signed_digits));
  const State fraction = Either(exponent, Literal(".", Digits(1, 15, exponent)));
  const State whole = Either(Literal("0", fraction), Range('1', '9', Digits(0, 14, fraction)));
  return Either(whole, Literal("-", whole));
}

// The bounds have as many digits, of which the first `whole` come before the point. A state for
// each place knows whether the digits so far equal those of either bound.
Grammar::State JsonGrammar::DigitsWithin(const std::string& least, const std::string& most,
                                         size_t whole, State next) {
  State rest[2][2] = {{next, next}, {next, next}};
  for (size_t i = least.size(); i-- > 0;) {
    State here[2][2];
    for (const bool is_least : {false, true}) {
      for (const bool is_most : {false, true}) {
        State first = kDeadEnd;
        for (char c = is_least ? least[i] : '0'; c <= (is_most ? most[i] : '9'); ++c)
          first =
              Either(first, Range(c, c, rest[is_least && c == least[i]][is_most && c == most[i]]));
        if (i == whole) first = Literal(".", first);
        const bool may_end = !is_least || least.find_first_not_of('0', i) == std::string::npos;
        here[is_least][is_most] = i >= whole && may_end ? Either(first, next) : first;
      }
    }
    std::copy_n(here[0], 2, rest[0]);
    std::copy_n(here[1], 2, rest[1]);
  }
  return rest[1][1];
}

Grammar::State JsonGrammar::Magnitude(uint64_t least, uint64_t most, int decimals, State next) {
  State first = kDeadEnd;
  uint64_t begin = 0;
  uint64_t end = 10;
  for (int i = 0; i < decimals; ++i) end *= 10;
  for (size_t whole = 1; begin <= most; ++whole, begin = end, end *= 10) {
    const auto padded = [&](uint64_t number) {
      const std::string digits = std::to_string(number);
      return std::string(whole + decimals - digits.size(), '0') + digits;
    };
    if (least > most || least >= end) continue;
    first = Either(first, DigitsWithin(padded(std::max(least, begin)),
                                       padded(std::min(most, end - 1)), whole, next));
  }
  return first;
}

Grammar::State JsonGrammar::NumberWithin(int64_t least, int64_t most, int decimals, State next) {
  const State positive =
      most >= 0 ? Magnitude(std::max<int64_t>(least, 0), most, decimals, next) : kDeadEnd;
  const State negative =
      least < 0 ? Magnitude(std::max<int64_t>(-most, 1), -least, decimals, next) : kDeadEnd;
  return Either(positive, Literal("-", negative));
}

}  // namespace tallow::tasks
