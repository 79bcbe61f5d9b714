#include "tasks/text/grammar.h"

#include <set>

#include "tasks/failure.h"

namespace tallow::tasks {
namespace {

[[noreturn]] void RefuseSize() {
  throw Failure(Error::kBadCall, "the JSON schema is too large or too ambiguous",
                "it has very many parts, or very many ways to read one text", "simplify it");
}

}  // namespace

Grammar::State Grammar::Add(Node node) {
  if (nodes_.size() >= kMostStates) RefuseSize();
  nodes_.push_back(node);
  return static_cast<State>(nodes_.size() - 1);
}

Grammar::State Grammar::Range(uint8_t least, uint8_t most, State next) {
  return least > most || next == kDeadEnd ? kDeadEnd : Add({Node::kByte, least, most, next, 0});
}

Grammar::State Grammar::Literal(std::string_view text, State next) {
  for (size_t i = text.size(); i-- > 0;) next = Range(text[i], text[i], next);
  return next;
}

Grammar::State Grammar::Either(State one, State other) {
  return one == kDeadEnd ? other : other == kDeadEnd ? one : Add({Node::kEither, 0, 0, one, other});
}

Grammar::State Grammar::Call(State rule, State next) {
  return rule == kDeadEnd || next == kDeadEnd ? kDeadEnd : Add({Node::kCall, 0, 0, next, rule});
}

Grammar::State Grammar::Declare() { return Add({Node::kEither, 0, 0, kDeadEnd, kDeadEnd}); }

GrammarWalk::GrammarWalk(Grammar grammar, Grammar::State start) : grammar_(std::move(grammar)) {
  Close({});
  current_ = Close({{start, kEmptyStack}});
}

// Follows all moves that read nothing.
int32_t GrammarWalk::Close(Positions open) {
  constexpr size_t kMostPositions = 100'000;
  std::set<Position> seen;
  while (!open.empty()) {
    const auto [state, stack] = open.back();
    open.pop_back();
    if (state == Grammar::kDeadEnd || !seen.emplace(state, stack).second) continue;
    if (seen.size() > kMostPositions || frames_.size() > Grammar::kMostStates) RefuseSize();
    const Grammar::Node& node = grammar_.nodes_[state];
    if (node.kind == Grammar::Node::kEither) {
      open.insert(open.end(), {{node.next, stack}, {node.other, stack}});
    } else if (node.kind == Grammar::Node::kCall) {
      if (frame_numbers_.Find(node.next, stack + 1) == kNoToken) {
        frame_numbers_.Set(node.next, stack + 1, static_cast<int32_t>(frames_.size()));
        frames_.emplace_back(node.next, stack);
      }
      open.emplace_back(node.other, frame_numbers_.Find(node.next, stack + 1));
    } else if (node.kind == Grammar::Node::kEnd && stack != kEmptyStack) {
      open.push_back(frames_[stack]);
    }
  }
  const Position end = {Grammar::kReturn, kEmptyStack};
  for (const Position& position : seen) {
    if (position == end || grammar_.nodes_[position.first].kind == Grammar::Node::kByte)
      open.push_back(position);
  }
  const auto [entry, is_new] = set_numbers_.emplace(std::move(open), sets_.size());
  if (is_new) {
    sets_.push_back({&entry->first, seen.count(end) != 0, {}});
    sets_.back().next.fill(kUnknown);
    held_bytes_ += sizeof(Set) + entry->first.size() * sizeof(Position);
    if (held_bytes_ > size_t{256} << 20) RefuseSize();
  }
  return entry->second;
}

int32_t GrammarWalk::Step(int32_t set, uint8_t byte) {
  Positions open;
  for (const auto& [state, stack] : *sets_[set].positions) {
    const Grammar::Node& node = grammar_.nodes_[state];
    if (node.kind == Grammar::Node::kByte && byte >= node.least && byte <= node.most)
      open.emplace_back(node.next, stack);
  }
  const int32_t next = Close(std::move(open));
  return sets_[set].next[byte] = next;
}

int32_t GrammarWalk::Follow(std::string_view text) {
  int32_t set = current_;
  for (size_t i = 0; i < text.size() && set != kNowhere; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    const int32_t next = sets_[set].next[byte];
    set = next != kUnknown ? next : Step(set, byte);
  }
  return set;
}

void GrammarWalk::Advance(std::string_view text) {
  current_ = Follow(text);
  if (held_bytes_ < size_t{8} << 20) return;
  Positions positions = *sets_[current_].positions;
  set_numbers_.clear();
  sets_.clear();
  held_bytes_ = 0;
  Close({});
  current_ = Close(std::move(positions));
}

}  // namespace tallow::tasks
