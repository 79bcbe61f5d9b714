// The operands of the shaders of shaders/layer.glsl, and the choice among those.
#pragma once

#include "delegates/vulkan/lowering/lowering.h"
#include "delegates/vulkan/lowering/sliding.h"
#include "kernels/ops/layers.h"
#include "kernels/ops/quantization.h"

namespace tallow::vulkan {

// A shader, and the rows and columns that each workgroup has.
struct Tiling {
  std::string shader;
  Words constants;
  int64_t rows;
  int64_t columns;
  bool takes_fours;
  bool gives_fours;
};

struct GemmArgs {
  static constexpr int kBatchRank = 4;
  enum Operand : uint8_t { kInput, kWeight, kResult };

  // These three ask for choices. The depthwise one may transpose the weight, which is input 1.
  Tiling TileFloats(Lowering& l) const;
  Tiling TileBytes(Lowering& l) const;
  Tiling TileDepthwise(Lowering& l);
  void Run(Lowering& l, const Tiling& tiling) const;

  Ref input, weight, residual, result, row_scales;
  Reach bias, weight_scales;
  int64_t rows = 0, columns = 0, depth = 0;
  int64_t input_pitch = 0, weight_pitch = 0, result_pitch = 0;
  int64_t depth_pitch = 1;
  int64_t filter_size = 0;  // in elements of the weight
  int64_t batch[kBatchRank] = {1, 1, 1, 1};
  int64_t batch_strides[3][kBatchRank] = {};

  bool has_window = false;
  Slidings axes = {};
  int64_t channels = 0;  // that a row reads of each pixel
  int64_t first_tap = 0, first_pixel = 0;
  int64_t tap_pitches[3] = {};
  int64_t pixel_pitches[4] = {};
  int64_t multiplier = 1;  // the filters of each channel, if it is depthwise

  ops::Epilogue epilogue = {};
  int64_t scale_groups = 0, group_size = 1;
  int input_zero_point = 0;
  ops::Int8Term residual_term = {};
  ops::Int8Range range = {};

 private:
  bool TakesFours() const;
  bool GivesFours() const;
  bool HasFewRows() const { return !has_window && rows <= 8 && depth_pitch == 1; }
  int64_t ResultPixel(int64_t row) const;
};

}  // namespace tallow::vulkan
