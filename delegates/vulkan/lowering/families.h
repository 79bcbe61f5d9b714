// The lowerings of the operators, by the file that has them. A WhyNot gives null for a call that
// its lowering takes.
#pragma once

#include "delegates/vulkan/lowering/lowering.h"

namespace tallow::vulkan {

// movement.cc
void LowerReshape(Lowering& l);
void LowerCopy(Lowering& l);
void LowerExpand(Lowering& l);
void LowerPermute(Lowering& l);
void LowerSlice(Lowering& l);
void LowerSliceScatter(Lowering& l);
void LowerAsStrided(Lowering& l);
void LowerConcat(Lowering& l);
void LowerPad(Lowering& l);
void LowerPadEdges(Lowering& l);

// indexing.cc
const char* WhyNotIndexing(const KernelContext& call);
void LowerIndexing(Lowering& l);

// elementwise.cc
const char* WhyNotElementwise(const KernelContext& call);
void LowerElementwise(Lowering& l);

// reductions.cc
const char* WhyNotReduction(const KernelContext& call);
void LowerReduction(Lowering& l);

// norms.cc
void LowerNorm(Lowering& l);

// resampling.cc
const char* WhyNotPool(const KernelContext& call);
void LowerPool(Lowering& l);
void LowerResize(Lowering& l);

// layers.cc
const char* WhyNotLayer(const KernelContext& call);
void LowerLinear(Lowering& l);
void LowerMatmul(Lowering& l);
void LowerConvolution(Lowering& l);
void LowerDynamicLinear(Lowering& l);

// attention.cc
const char* WhyNotAttention(const KernelContext& call);
void LowerAttention(Lowering& l);

}  // namespace tallow::vulkan
