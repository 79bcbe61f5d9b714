#include "test/kernels/emulated_amx.h"

#include "gtest/gtest.h"
#include "kernels/cpu/ukernels/x86/amx-inl.h"
#include "runtime/core/half.h"
#include "test/kernels/odd_tiles.h"

namespace tallow::test {
namespace {

using simd::DotKind;
using simd::HWY_NAMESPACE::TileConfig;

struct Tiles {
  static void Configure(const TileConfig& given) {
    static_assert(sizeof(given) == 64 && offsetof(TileConfig, row_bytes) == 16 &&
                  offsetof(TileConfig, rows) == 48);
    ASSERT_EQ(given.palette, 1);
    ASSERT_EQ(std::count(std::begin(given.reserved), std::end(given.reserved), 0), 14);
    for (int tile = 0; tile < 16; ++tile) {
      ASSERT_LE(given.rows[tile], tile < 8 ? 16 : 0);
      ASSERT_LE(given.row_bytes[tile], tile < 8 ? 64 : 0);
      ASSERT_EQ(given.rows[tile] == 0, given.row_bytes[tile] == 0);
    }
    config = given;
    std::memset(data, 0, sizeof(data));
  }
  static TileConfig Configured() { return config; }

  template <int kTile>
  static void Zero() {
    ASSERT_GT(config.rows[kTile], 0);
    std::memset(data[kTile], 0, sizeof(data[kTile]));
  }

  template <int kTile>
  static void Load(const void* from, int64_t stride) {
    Zero<kTile>();
    for (int row = 0; row < config.rows[kTile]; ++row)
      std::memcpy(data[kTile][row], static_cast<const uint8_t*>(from) + row * stride,
                  config.row_bytes[kTile]);
  }

  template <int kTile>
  static void Store(void* to, int64_t stride) {
    ASSERT_GT(config.rows[kTile], 0);
    for (int row = 0; row < config.rows[kTile]; ++row)
      std::memcpy(static_cast<uint8_t*>(to) + row * stride, data[kTile][row],
                  config.row_bytes[kTile]);
  }

  template <DotKind kKind, int kSums, int kA, int kB>
  static void AddProducts() {
    static_assert(kSums != kA && kSums != kB && kA != kB);
    ASSERT_TRUE(config.rows[kSums] == config.rows[kA] &&
                config.row_bytes[kSums] == config.row_bytes[kB] &&
                config.row_bytes[kA] == 4 * config.rows[kB]);
    for (int m = 0; m < config.rows[kSums]; ++m) {
      for (int k = 0; k < config.rows[kB]; ++k) {
        for (int n = 0; n < config.row_bytes[kSums] / 4; ++n)
          data[kSums][m][n] = AddWord<kKind>(data[kSums][m][n], data[kA][m][k], data[kB][k][n]);
      }
    }
  }

  template <DotKind kKind>
  static uint32_t AddWord(uint32_t sum, uint32_t a, uint32_t b) {
    if (kKind == DotKind::kHalfPairs) {
      const float even = FloatOfBits(a << 16) * FloatOfBits(b << 16);
      return BitsOfFloat(FloatOfBits(sum) + even +
                         FloatOfBits(a & 0xffff0000) * FloatOfBits(b & 0xffff0000));
    }
    for (int shift = 0; shift < 32; shift += 8)
      sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
    return sum;
  }

  static inline thread_local TileConfig config = {};
  static inline thread_local uint32_t data[8][16][16];
};

}  // namespace

Span<const simd::QgemmKernel* const> EmulatedAmx() {
  using simd::HWY_NAMESPACE::AmxRow;
  static constexpr simd::QgemmKernel kBytes = AmxRow<Tiles, DotKind::kByteQuads>("emulated", 0);
  static constexpr simd::QgemmKernel kHalves = AmxRow<Tiles, DotKind::kHalfPairs>("emulated", 0);
  static const simd::QgemmKernel* const kRows[] = {&kBytes, &kHalves, OddQgemmOfQuads()[1]};
  return kRows;
}

}  // namespace tallow::test
