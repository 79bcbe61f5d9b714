#include "tasks/speech/loudness.h"

#include <algorithm>
#include <vector>

namespace tallow::tasks {

bool LacksSpeech(Span<const float> samples, size_t rate) {
  constexpr double kInaudible = 4e-9;  // a power: two steps of 16-bit audio
  constexpr double kSteady = 1.6;      // the loudest tenth of a second, over a quiet one
  const size_t frame = rate / 10;
  // The power above about 300 Hz, where rumble is weak and speech is not.
  const double pole = 1 - 2000.0 / static_cast<double>(std::max<size_t>(rate, 4000));
  std::vector<double> powers;
  double low = samples.empty() ? 0 : samples[0];
  for (size_t first = 0; first < samples.size();) {
    // A short rest joins the last frame.
    const size_t end = samples.size() - first < 2 * frame ? samples.size() : first + frame;
    const auto count = static_cast<double>(end - first);
    double sum = 0;
    for (; first < end; ++first) {
      const double high = samples[first] - low;
      low += (1 - pole) * high;
      sum += high * high;
    }
    powers.push_back(sum / count);
  }
  std::sort(powers.begin(), powers.end());
  if (powers.empty() || powers.back() < kInaudible) return true;
  return powers.size() >= 5 && powers.back() < kSteady * powers[powers.size() / 5];
}

}  // namespace tallow::tasks
