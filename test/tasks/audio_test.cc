#include "tasks/speech/audio.h"

#include <cmath>

#include "gtest/gtest.h"

namespace tallow::tasks {
namespace {

// A second of a tone, with the second of two channels at half its level, in uneven pieces.
std::vector<float> Resampled(int64_t rate, double hertz) {
  std::vector<float> samples;
  for (int64_t i = 0; i < rate; ++i) {
    const double level =
        std::sin(2 * M_PI * hertz * static_cast<double>(i) / static_cast<double>(rate));
    samples.insert(samples.end(), {static_cast<float>(level), static_cast<float>(level / 2)});
  }
  Resampler resampler({rate, 2}, 16'000);
  std::vector<float> result;
  for (size_t first = 0, count = 2; first < samples.size(); first += count, count *= 3)
    resampler.Convert({&samples[first], std::min(count, samples.size() - first)}, result);
  resampler.Finish(result);
  return result;
}

TEST(Resampler, KeepsATonesPitchLevelAndPhase) {
  for (const int64_t rate : {8000, 11'025, 16'000, 44'100, 48'000, 191'999}) {
    const std::vector<float> result = Resampled(rate, 3000);
    ASSERT_NEAR(static_cast<double>(result.size()), 16'000, 1) << rate;
    for (int i = 200; i < 15'800; ++i)
      ASSERT_NEAR(result[i], 0.75 * std::sin(2 * M_PI * 3000 * i / 16'000), 1e-3) << rate;
  }
}

TEST(Resampler, RemovesWhatTheNewRateCannotHold) {
  const std::vector<float> result = Resampled(44'100, 9000);
  for (int i = 200; i < 15'800; ++i) ASSERT_NEAR(result[i], 0, 1e-3);
}

}  // namespace
}  // namespace tallow::tasks
