// Frames and tensors of any size, in memory with no byte to spare, so that a sanitizer sees a
// stray.
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tallow/tallow.h"

namespace {

TEST(Frames, AGreyFrameGivesGreyInEachElement) {
  std::mt19937 generator{1};  // NOLINT(bugprone-random-generator-seed)
  const auto pick = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(generator);
  };
  for (int trial = 0; trial < 500; ++trial) {
    const bool is_yuv = trial % 2 == 0;
    tallow_frame frame = {is_yuv ? TALLOW_YUV_601 : TALLOW_BGRA,
                          pick(1, trial % 7 == 0 ? 900 : 70),
                          pick(1, 40),
                          90 * pick(0, 3),
                          {}};
    std::vector<uint8_t> planes[3];
    for (int i = 0; i < (is_yuv ? 3 : 1); ++i) {
      const int shift = i > 0 ? 1 : 0;
      const size_t pixel = is_yuv ? pick(1, 3) : 4;
      const size_t row = ((frame.width - 1) >> shift) * pixel + (is_yuv ? 1 : 4);
      const size_t stride = row + pick(0, 5);
      planes[i].assign(((frame.height - 1) >> shift) * stride + row, 128);
      frame.planes[i] = {planes[i].data(), planes[i].size(), stride, pixel};
    }
    const int64_t height = pick(1, 50);
    const int64_t width = pick(1, 50);
    std::vector<uint8_t> levels(3 * height * width);
    tallow_tensor tensor = {levels.data(),      levels.size(), TALLOW_UINT8, 3,
                            {3, height, width}, nullptr};
    if (trial % 3 == 0) std::swap(tensor.sizes[0], tensor.sizes[2]);
    ASSERT_EQ(tallow_frame_write(&frame, nullptr, &tensor), nullptr);
    ASSERT_THAT(levels, testing::Each(128));
  }
}

}  // namespace
