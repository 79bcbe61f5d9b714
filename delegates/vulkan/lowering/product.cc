#include "delegates/vulkan/lowering/product.h"

namespace tallow::vulkan {
namespace {

constexpr int64_t kLongestSum = 2048;
constexpr int64_t kLongestSumOfSums = 1 << 18;
// With fewer workgroups than this, smaller tiles keep more of a device busy.
constexpr int64_t kManyGroups = 64;
// As in shaders/gemm_matrices.comp.
constexpr int kMatrixTile = 64;

bool AreFours(Span<const int64_t> numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](int64_t n) { return n % 4 == 0; });
}

// For gemv.comp and qgemv.comp, whose threads each take `step` of the depth at a time.
void TileByTeams(Lowering& l, const std::string& shader, int64_t rows, int64_t steps,
                 Tiling& tiling) {
  const int team = l.Choose(PowerOf2(steps / 4, 4, 64));
  tiling.shader = l.ForTeams(shader);
  tiling.rows = l.Choose(rows == 1 ? 1 : 4);
  tiling.columns = 4 * kThreads / team;
  tiling.constants.Add(team, tiling.rows);
}

// For gemm.comp and qgemm.comp.
void TileByThreads(int across, int rows, Tiling& tiling) {
  tiling.rows = int64_t{kThreads} / across * rows;
  tiling.columns = int64_t{4} * across;
  tiling.constants.Add(across, rows);
}

}  // namespace

bool GemmArgs::TakesFours() const {
  return channels % 4 == 0 && input_pitch % 4 == 0 && weight_pitch % 4 == 0 && depth_pitch == 1 &&
         input.IsAligned() && weight.IsAligned() && AreFours(batch_strides[kInput]) &&
         AreFours(batch_strides[kWeight]);
}

bool GemmArgs::GivesFours() const {
  return columns % 4 == 0 && bias.ref.IsAligned() && residual.IsAligned();
}

Tiling GemmArgs::TileFloats(Lowering& l) const {
  const Capabilities& device = l.capabilities();
  Tiling tiling = {
      "gemm", {}, kMatrixTile, kMatrixTile, l.Chooses(TakesFours()), l.Chooses(GivesFours())};
  if (l.Chooses(HasFewRows() || depth > kLongestSumOfSums)) {
    TileByTeams(l, "gemv", rows, depth / 4, tiling);
    return tiling;
  }
  const auto& [m, n, k] = device.matrix_sizes;
  if (l.Chooses(l.may_round() && m > 0 && std::min({rows, columns, depth}) >= kMatrixTile / 2)) {
    tiling.shader = "gemm_matrices";
    tiling.constants.Add(m, n, k,
                         kMatrixTile / m * (kMatrixTile / n) / (kThreads / device.subgroup_size));
    return tiling;
  }
  const bool in_halves = l.may_round() && device.computes_halves;
  if (in_halves) tiling.shader += "_halves";
  const bool is_large = CeilDivide(rows, 64) * CeilDivide(columns, 64) * batch[0] >= kManyGroups;
  const int across = l.Choose(columns <= 16 ? 4 : columns <= 32 || !is_large ? 8 : 16);
  TileByThreads(across, l.Choose(across == 16 ? 8 : is_large ? 4 : 2), tiling);
  tiling.constants.Add(l.Chooses(in_halves || depth > kLongestSum));
  return tiling;
}

Tiling GemmArgs::TileBytes(Lowering& l) const {
  const std::string suffix = l.capabilities().has_dot_products ? "_dot_products" : "";
  Tiling tiling = {"qgemm" + suffix, {}, 0, 0, l.Chooses(TakesFours()), l.Chooses(GivesFours())};
  if (l.Chooses(row_scales && HasFewRows() && weight_pitch % 16 == 0 && weight.IsAligned(16))) {
    TileByTeams(l, "qgemv" + suffix, rows, weight_pitch / 16, tiling);
  } else {
    TileByThreads(l.Choose(columns <= 32 ? 8 : 16), 4, tiling);
  }
  return tiling;
}

Tiling GemmArgs::TileDepthwise(Lowering& l) {
  const bool is_constant = l.call().input(1).data != nullptr;
  const bool fours = l.Chooses(multiplier == 1 && is_constant && input.IsAligned() && GivesFours());
  if (fours) {
    weight = l.Transposed(1);
    filter_size = (filter_size - 1) * columns + 1;
    weight_pitch = 1;
    for (int64_t& pitch : tap_pitches) pitch *= columns;
  }
  return {"depthwise", {}, 1, fours ? 4 : 1, false, fours};
}

int64_t GemmArgs::ResultPixel(int64_t row) const {
  if (!has_window) return row;
  int64_t pixel = first_pixel;
  for (int i = 0; i < 3; row /= axes[i++].extent) pixel += row % axes[i].extent * pixel_pitches[i];
  return pixel + row * pixel_pitches[3];
}

void GemmArgs::Run(Lowering& l, const Tiling& tiling) const {
  enum Axis : uint8_t { kRows = kBatchRank, kColumns };
  const Shape sizes = {batch[0],
                       batch[1],
                       batch[2],
                       batch[3],
                       CeilDivide(rows, tiling.rows),
                       CeilDivide(columns, tiling.columns)};
  l.Split(sizes, [&](const Box& box) {
    const int64_t first_row = box.first[kRows] * tiling.rows;
    const int64_t end_row = std::min(box.end[kRows] * tiling.rows, rows);
    const int64_t first_column = box.first[kColumns] * tiling.columns;
    const int64_t end_column = std::min(box.end[kColumns] * tiling.columns, columns);
    int64_t firsts[3] = {};
    int64_t lasts[3] = {};
    int64_t matrices = 1;
    for (int i = 0; i < kBatchRank; ++i) {
      matrices *= box.size(i);
      for (int k = 0; k < 3; ++k) {
        firsts[k] += box.first[i] * batch_strides[k][i];
        lasts[k] += box.last(i) * batch_strides[k][i];
      }
    }

    Launch launch = {tiling.shader};
    launch.constants.Add(has_window, tiling.takes_fours, tiling.gives_fours, epilogue.activation)
        .Add(tiling.constants);
    Words& p = launch.params;
    p.Add(first_row, end_row, first_column, end_column, depth, input_pitch, weight_pitch,
          result_pitch);
    p.Add(box.size(0), box.size(1), box.size(2), box.size(3));
    for (const auto& strides : batch_strides) p.Add(strides[0], strides[1], strides[2], strides[3]);
    p.Add(firsts[kInput], firsts[kWeight], firsts[kResult], depth_pitch);
    const auto add = [&](int64_t Sliding::* member, int64_t fourth = 0) {
      p.Add(axes[0].*member, axes[1].*member, axes[2].*member, fourth);
    };
    add(&Sliding::extent, channels);
    add(&Sliding::size, first_tap);
    add(&Sliding::stride, first_pixel);
    add(&Sliding::origin);
    add(&Sliding::dilation);
    add(&Sliding::taps);
    p.Add(tap_pitches[0], tap_pitches[1], tap_pitches[2], 0);
    p.Add(pixel_pitches[0], pixel_pitches[1], pixel_pitches[2], pixel_pitches[3]);
    p.Add(epilogue.bounds.min, epilogue.bounds.max, scale_groups, group_size);
    p.Add(input_zero_point, residual_term.zero_point, residual_term.ratio, multiplier);
    p.Add(range.zero_point, range.min, range.max);

    const auto [first_read, last_read] =
        has_window ? PixelsRead(axes, first_row, end_row - 1) : std::pair(first_row, end_row - 1);
    const bool reads = depth > 0 && last_read >= first_read;
    Reach* operands = launch.operands;
    operands[0] = {input, firsts[kInput] + first_read * input_pitch,
                   reads ? lasts[kInput] + last_read * input_pitch + channels : 0};
    operands[1] = {weight, firsts[kWeight] + first_column * weight_pitch,
                   depth > 0 ? lasts[kWeight] + (end_column - 1) * weight_pitch + filter_size : 0};
    operands[2] = bias;
    operands[kResultSlot] = {result,
                             firsts[kResult] + ResultPixel(first_row) * result_pitch + first_column,
                             lasts[kResult] + ResultPixel(end_row - 1) * result_pitch + end_column};
    operands[3] = {residual, operands[kResultSlot].first, operands[kResultSlot].end};
    operands[4] = {weight_scales.ref, first_column * weight_scales.end / columns,
                   end_column * weight_scales.end / columns};
    operands[5] = {row_scales, first_row * scale_groups, end_row * scale_groups};
    launch.groups = tiling.shader == "depthwise" ? CeilDivide(box.Count(), kThreads) : box.Count();
    launch.operations =
        2 * static_cast<double>(matrices * (end_row - first_row) * (end_column - first_column)) *
        static_cast<double>(depth);
    return launch;
  });
}

}  // namespace tallow::vulkan
