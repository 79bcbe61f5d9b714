// NumPy's .npy and .npz files.
#pragma once

#include <map>
#include <string>

#include "tools/cli/files.h"
#include "tools/cli/owned_tensor.h"

namespace tallow::cli {

// The arrays of an .npz file by name, or that of a .npy file under the empty name.
std::map<std::string, OwnedTensor> ReadArrays(const std::string& path);

// NumPy has no bfloat16, so that is written as float32.
void WriteNpy(const tallow_tensor& tensor, const std::string& path, FileSet& files);

}  // namespace tallow::cli
