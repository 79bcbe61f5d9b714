// Products on AMX's eight tiles: four of sums, two of rows and two of a panel's columns.
//
// `Tiles` has the instructions, so that a test can emulate them: Configure(config), Configured(),
// Zero<tile>(), Load<tile>(from, stride), Store<tile>(to, stride) and AddProducts<kind, sums, a,
// b>().
#if defined(TALLOW_SIMD_AMX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_AMX_INL_H
#undef TALLOW_SIMD_AMX_INL_H
#else
#define TALLOW_SIMD_AMX_INL_H
#endif

#include <cstring>

#include "kernels/cpu/integers-inl.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// As the CPU reads it.
struct alignas(64) TileConfig {
  uint8_t palette;
  uint8_t start_row;
  uint8_t reserved[14];
  uint16_t row_bytes[16];
  uint8_t rows[16];
};

constexpr int64_t kTileSide = 16;  // rows, and words in a row
constexpr int64_t kAmxWidth = 2 * kTileSide;

// Loading a configuration takes as long as a dozen products, so it is left for the next call. Other
// libraries may have changed it since.
template <typename Tiles>
void ConfigureTiles(int64_t rows, int64_t steps) {
  TileConfig config = {};
  config.palette = 1;
  for (int tile = 0; tile < 8; ++tile) {
    config.rows[tile] = static_cast<uint8_t>(tile < 6 ? rows : steps);
    config.row_bytes[tile] =
        static_cast<uint16_t>(4 * (tile == 4 || tile == 5 ? steps : kTileSide));
  }
  const TileConfig now = Tiles::Configured();
  if (std::memcmp(&now, &config, sizeof(config)) != 0) Tiles::Configure(config);
}

// Two runs of rows by the panel. The sums of each go to rows of kAmxWidth.
template <typename Tiles, DotKind kKind>
HWY_INLINE void MultiplyTilePair(const int32_t* const (&rows)[2], int64_t stride,
                                 const uint8_t* panel, int64_t steps, int64_t run,
                                 int lines_to_fetch, Prefetcher& next, void* const (&sums)[2]) {
  constexpr int64_t kLine = 4 * kAmxWidth;
  Tiles::template Zero<0>();
  Tiles::template Zero<1>();
  Tiles::template Zero<2>();
  Tiles::template Zero<3>();
  for (int64_t step = 0; step < steps; step += run) {
    Tiles::template Load<4>(rows[0] + step, 4 * stride);
    Tiles::template Load<6>(panel + step * kLine, kLine);
    Tiles::template AddProducts<kKind, 0, 4, 6>();
    Tiles::template Load<7>(panel + step * kLine + kLine / 2, kLine);
    Tiles::template AddProducts<kKind, 1, 4, 7>();
    Tiles::template Load<5>(rows[1] + step, 4 * stride);
    Tiles::template AddProducts<kKind, 2, 5, 6>();
    Tiles::template AddProducts<kKind, 3, 5, 7>();
    for (int line = 0; line < lines_to_fetch; ++line) next.Step();
  }
  Tiles::template Store<0>(sums[0], kLine);
  Tiles::template Store<1>(static_cast<uint8_t*>(sums[0]) + kLine / 2, kLine);
  Tiles::template Store<2>(sums[1], kLine);
  Tiles::template Store<3>(static_cast<uint8_t*>(sums[1]) + kLine / 2, kLine);
}

// Writes totals = sums * each row's scale, or adds that to them.
HWY_INLINE void ScaleSums(const int32_t* sums, int64_t rows, Rows<const QuantParams> params,
                          bool adds, float* totals) {
  for (int64_t row = 0; row < rows; ++row) {
    const V scale = Splat(params.data[row * params.stride].scale);
    Unrolled<kAmxWidth / kLanes>([&](int v) TALLOW_LAMBDA {
      const int64_t at = row * kAmxWidth + v * kLanes;
      const V before = adds ? WholeVector::Load(totals + at) : hn::Zero(D());
      WholeVector::Store(hn::MulAdd(hn::ConvertTo(D(), hn::LoadU(DI(), sums + at)), scale, before),
                         totals + at);
    });
  }
}

// All runs of rows have one height, so that one configuration serves. The last may overlap the one
// before, and then gives some sums again.
template <typename Tiles, DotKind kKind>
void MultiplyOnTiles(const QgemmArgs& p, int64_t groups, int64_t first_row, int64_t rows,
                     Prefetcher& shared, void* sums) {
  const int64_t pairs = DivideUp(rows, 2 * kTileSide);
  const int64_t height = DivideUp(rows, 2 * pairs);
  const int64_t run = p.steps / DivideUp(p.steps, kTileSide);
  ConfigureTiles<Tiles>(height, run);
  Prefetcher next = {shared.address, 64};
  const auto lines = static_cast<int>(DivideUp(2 * run, pairs));
  for (int64_t pair = 0; pair < pairs; ++pair) {
    int64_t firsts[2];
    for (int i = 0; i < 2; ++i)
      firsts[i] = first_row + std::min((2 * pair + i) * height, rows - height);
    const auto totals = [&](int i) { return static_cast<float*>(sums) + firsts[i] * kAmxWidth; };
    const auto multiply = [&](int64_t group, void* first, void* second) TALLOW_LAMBDA {
      MultiplyTilePair<Tiles, kKind>(
          {p.a.At(firsts[0], group * p.steps).data, p.a.At(firsts[1], group * p.steps).data},
          p.a.stride, p.panel + group * p.steps * 4 * kAmxWidth, p.steps, run, lines, next,
          {first, second});
    };
    if (groups == 0) multiply(0, totals(0), totals(1));
    // A group is scaled while the tiles work on the next.
    alignas(64) int32_t parts[2][2][kTileSide * kAmxWidth];
    const int64_t twice = firsts[0] + height - firsts[1];
    for (int64_t group = 0; groups > 0 && group <= groups; ++group) {
      if (group < groups) multiply(group, parts[group % 2][0], parts[group % 2][1]);
      if (group == 0) continue;
      const auto& [first, second] = parts[(group - 1) % 2];
      ScaleSums(first, height - twice, p.params.At(firsts[0], group - 1), group > 1, totals(0));
      ScaleSums(second, height, p.params.At(firsts[1], group - 1), group > 1, totals(1));
    }
  }
}

// The weights have no offset, so each start is 0.
template <typename Tiles, DotKind kKind>
constexpr QgemmKernel AmxRow(const char* name, CpuFeatures needs) {
  return {{name, needs},
          kKind,
          0,
          {2 * kTileSide, kAmxWidth},
          INT32_MAX,
          MultiplyOnTiles<Tiles, kKind>,
          nullptr,
          kTileSide};
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
