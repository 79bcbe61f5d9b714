#pragma once

#include "kernels/ops/layers.h"
#include "kernels/portable/chain.h"
#include "kernels/portable/layers.h"

namespace tallow::ops {

// Whether the number can be an Epilogue's activation.
bool IsActivation(int64_t number);
void ActivatePortably(int64_t activation, const Tensor& tensor);

// A convolution with no more products than this for each output is computed without im2col.
inline constexpr int64_t kMostDirectProducts = 36;

// How many numbers Winograd's algorithm keeps in place of the 9 of a 3x3 kernel.
constexpr int64_t WinogradPoints(int64_t tile) { return (tile + 2) * (tile + 2); }

// Whether a layer keeps its weights transformed. That takes up to four times the memory, and pays
// only where they are few and serve many tiles. Otherwise they are transformed as they are used.
constexpr bool StoresWinogradPoints(int64_t tiles, int64_t kernels) {
  return tiles >= 100 && kernels <= 64 * 64;
}

}  // namespace tallow::ops
