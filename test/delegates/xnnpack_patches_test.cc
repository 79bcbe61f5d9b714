// Each test fails without one of the patches in third_party.
#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "xnnpack.h"
#include "xnnpack/operator.h"

namespace {

TEST(XnnpackPatches, AConvolutionTaskKeepsItsWeightsInTheCacheForManyPixels) {
  constexpr size_t kChannels = 256;
  const std::vector<float> weights(kChannels * 9 * kChannels);
  xnn_operator_t op = nullptr;
  ASSERT_EQ(xnn_initialize(nullptr), xnn_status_success);
  ASSERT_EQ(xnn_create_convolution2d_nhwc_f32(1, 1, 1, 1, 3, 3, 1, 1, 1, 1, 1, kChannels, kChannels,
                                              kChannels, kChannels, weights.data(), nullptr,
                                              -INFINITY, INFINITY, 0, nullptr, nullptr, &op),
            xnn_status_success);
  size_t unused[4] = {};
  ASSERT_EQ(xnn_reshape_convolution2d_nhwc_f32(op, 1, 14, 14, unused, unused + 1, unused + 2,
                                               unused + 3, nullptr),
            xnn_status_success);
  EXPECT_GT(op->compute[0].tile[0], 16);             // pixels
  EXPECT_LE(op->compute[0].tile[1], kChannels / 4);  // filters
  xnn_delete_operator(op);
}

}  // namespace
