// NumPy's .npy and .npz files.
#pragma once

#include <string>

#include "compiler/formats/npy.h"
#include "tools/cli/files.h"
#include "tools/cli/owned_tensor.h"

namespace tallow::cli {

// Aligned and padded, as it is not in its file.
OwnedTensor CopyOf(const compiler::NumpyArray& array);

// NumPy has no bfloat16, so that is written as float32.
void WriteNpy(const tallow_tensor& tensor, const std::string& path, FileSet& files);

}  // namespace tallow::cli
