#include "tasks/text/sampler.h"

#include <algorithm>
#include <cmath>

#include "tasks/failure.h"

namespace tallow::tasks {
namespace {

// All the tokens that lie this far below the likeliest add less than 10^-4 to the sum.
constexpr float kNegligible = 22;

void Require(bool condition, const char* name, const char* range) {
  if (condition) return;
  throw Failure(Error::kBadCall, Text("the option ", name, " is out of range"),
                Text("it must be ", range), "correct it, or leave it out");
}

// Calls visit(id, how often it is there).
template <typename Function>
void ForEachDistinct(Span<const int32_t> history, const Function& visit) {
  Ids sorted(history.begin(), history.end());
  std::sort(sorted.begin(), sorted.end());
  for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
    end = std::upper_bound(first, sorted.end(), *first);
    visit(static_cast<size_t>(*first), static_cast<float>(end - first));
  }
}

}  // namespace

void Sampling::Check() const {
  Require(temperature >= 0 && std::isfinite(temperature), "temperature", "0 or more");
  Require(top_k >= 0, "top_k", "0 or more");
  Require(top_p >= 0 && top_p <= 1, "top_p", "from 0 to 1");
  Require(min_p >= 0 && min_p <= 1, "min_p", "from 0 to 1");
  Require(repetition_penalty >= 0.01F && repetition_penalty <= 100, "repetition_penalty",
          "from 0.01 to 100");
  Require(std::fabs(presence_penalty) <= 1e6F, "presence_penalty", "within a million of 0");
  Require(std::fabs(frequency_penalty) <= 1e6F, "frequency_penalty", "within a million of 0");
}

float LargestLogit(Span<const float> logits) {
  // In lanes, which the compiler makes vectors of.
  constexpr size_t kLanes = 16;
  float largest[kLanes];
  int32_t is_bad[kLanes] = {};
  std::fill_n(largest, kLanes, -INFINITY);
  const auto take = [&](size_t lane, float x) {
    largest[lane] = x > largest[lane] ? x : largest[lane];
    is_bad[lane] |= x < INFINITY ? 0 : 1;
  };
  size_t i = 0;
  for (; i + kLanes <= logits.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) take(lane, logits[i + lane]);
  }
  for (; i < logits.size(); ++i) take(0, logits[i]);
  if (std::count(is_bad, is_bad + kLanes, 1) > 0) {
    throw Failure(Error::kBadData, "the model's logits are NaN or infinite",
                  "its numbers overflow the type of its cache or its weights",
                  "compile it with the cache type float32, or in another mode");
  }
  return *std::max_element(largest, largest + kLanes);
}

float LogSumExp(Span<const float> logits) {
  const float largest = LargestLogit(logits);
  double sum = 0;
  for (const float x : logits) {
    if (x > largest - kNegligible) sum += std::exp(x - largest);
  }
  return largest + static_cast<float>(std::log(sum));
}

void Suppress(Span<float> logits, Span<const int32_t> ids) {
  for (const int32_t id : ids) {
    if (static_cast<size_t>(id) < logits.size()) logits[id] = -INFINITY;
  }
}

void SuppressRepeats(Span<float> logits, Span<const int32_t> history, size_t length) {
  for (size_t i = 0; length > 0 && length <= history.size() - i; ++i) {
    if (std::equal(history.end() - (length - 1), history.end(), history.begin() + i))
      Suppress(logits, {&history[i + length - 1], 1});
  }
}

void Sampler::Penalize(Span<float> logits, Span<const int32_t> history, size_t replied) const {
  if (const float penalty = sampling_.repetition_penalty; penalty != 1) {
    ForEachDistinct(history, [&](size_t id, float /*count*/) {
      if (id < logits.size())
        logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
    });
  }
  if (sampling_.presence_penalty == 0 && sampling_.frequency_penalty == 0) return;
  ForEachDistinct({history.end() - replied, replied}, [&](size_t id, float count) {
    logits[id] -= sampling_.presence_penalty + count * sampling_.frequency_penalty;
  });
}

void Sampler::KeepTopP() {
  double left = 0;
  for (const Candidate& candidate : candidates_) left += candidate.weight;
  left *= sampling_.top_p;
  // A heap, as the few likeliest usually suffice.
  const auto is_less = [](const Candidate& a, const Candidate& b) {
    return a.weight != b.weight ? a.weight < b.weight : a.id > b.id;
  };
  auto end = candidates_.end();
  std::make_heap(candidates_.begin(), end, is_less);
  do {
    std::pop_heap(candidates_.begin(), end--, is_less);
    left -= end->weight;
  } while (left > 0 && end != candidates_.begin());
  candidates_.erase(candidates_.begin(), end);
}

int32_t Sampler::Choose(Span<const float> logits) {
  const float largest = LargestLogit(logits);
  if (largest == -INFINITY) return kNoToken;
  if (sampling_.temperature == 0)
    return static_cast<int32_t>(std::find(logits.begin(), logits.end(), largest) - logits.begin());
  const float least =
      std::max(largest - kNegligible * sampling_.temperature, std::numeric_limits<float>::lowest());
  candidates_.clear();
  for (size_t id = 0; id < logits.size(); ++id) {
    if (logits[id] >= least) candidates_.push_back({logits[id], static_cast<int32_t>(id)});
  }
  if (sampling_.top_k > 0 && static_cast<size_t>(sampling_.top_k) < candidates_.size()) {
    std::partial_sort(candidates_.begin(), candidates_.begin() + sampling_.top_k, candidates_.end(),
                      [](const Candidate& a, const Candidate& b) {
                        return a.weight != b.weight ? a.weight > b.weight : a.id < b.id;
                      });
    candidates_.resize(sampling_.top_k);
  }
  for (Candidate& candidate : candidates_)
    candidate.weight = std::exp((candidate.weight - largest) / sampling_.temperature);
  if (sampling_.top_p < 1) KeepTopP();
  double total = 0;
  for (Candidate& candidate : candidates_)
    total += candidate.weight = candidate.weight < sampling_.min_p ? 0 : candidate.weight;
  // The standard's distributions differ between libraries, and its engines do not.
  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  int32_t chosen = kNoToken;
  for (const Candidate& candidate : candidates_) {
    if (candidate.weight > 0) chosen = candidate.id;
    left -= candidate.weight;
    if (left < 0) break;
  }
  return chosen;
}

}  // namespace tallow::tasks
