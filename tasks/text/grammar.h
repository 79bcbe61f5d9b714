// A language of byte strings, as an automaton with a stack, and a walk through it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "tasks/text/vocabulary.h"

namespace tallow::tasks {

// It is built from the end: each function takes the state that follows, and gives its first.
class Grammar {
 public:
  using State = int32_t;
  // The end of a rule, or of the whole text.
  static constexpr State kReturn = 0;
  static constexpr State kDeadEnd = 1;
  static constexpr size_t kMostStates = 1 << 20;

  State Range(uint8_t least, uint8_t most, State next);
  State Literal(std::string_view text, State next);
  State Either(State one, State other);
  // `rule` is the first of states that end in kReturn.
  State Call(State rule, State next);
  // For loops and recursion: a state that is used first, and defined later.
  State Declare();
  void Define(State declared, State meaning) { nodes_[declared].next = meaning; }

 private:
  friend class GrammarWalk;

  struct Node {
    enum Kind : uint8_t { kEnd, kByte, kEither, kCall } kind;
    uint8_t least;
    uint8_t most;
    State next;
    State other;
  };

  State Add(Node node);

  std::vector<Node> nodes_ = {{Node::kEnd, 0, 0, 0, 0}, {Node::kByte, 1, 0, 0, 0}};
};

// Each set of states and stacks that it meets becomes one state of a DFA, so that trying a whole
// vocabulary costs a lookup for each byte.
class GrammarWalk {
 public:
  GrammarWalk(Grammar grammar, Grammar::State start);

  bool IsComplete() const { return sets_[current_].is_complete; }
  bool Allows(std::string_view text) { return Follow(text) != kNowhere; }
  // The text is allowed.
  void Advance(std::string_view text);

 private:
  using Position = std::pair<Grammar::State, int32_t>;  // and its stack
  using Positions = std::vector<Position>;
  static constexpr int32_t kNowhere = 0;
  static constexpr int32_t kUnknown = -1;
  static constexpr int32_t kEmptyStack = -1;

  struct Set {
    const Positions* positions;
    bool is_complete;
    std::array<int32_t, 256> next;
  };

  int32_t Follow(std::string_view text);
  int32_t Step(int32_t set, uint8_t byte);
  int32_t Close(Positions open);

  Grammar grammar_;
  std::vector<Position> frames_;  // where to return to
  PairMap frame_numbers_;
  std::map<Positions, int32_t> set_numbers_;
  std::vector<Set> sets_;
  size_t held_bytes_ = 0;
  int32_t current_;
};

}  // namespace tallow::tasks
