// Whether strided tensors share memory. Their ranges may interleave without that.
#pragma once

#include "kernels/portable/strided.h"

namespace tallow {

// The layouts are in bytes. Both may say true of layouts that are too tangled to tell.
bool ShareMemory(const Tensor& a, const ops::Strided& a_layout, const Tensor& b,
                 const ops::Strided& b_layout);
bool RepeatsElements(const Tensor& tensor, const ops::Strided& layout);

}  // namespace tallow
