// NumPy's .npy and .npz files.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tallow/tallow.h"

namespace tallow::cli {

// Owns memory from tallow_tensor_allocate or from a run.
struct OwnedTensor {
  static OwnedTensor Allocate(int32_t type, const std::vector<int64_t>& shape);
  static OwnedTensor Adopt(const tallow_tensor& tensor);

  tallow_tensor view = {};
  std::shared_ptr<void> owner;
};

// The arrays of an .npz file by name, or that of a .npy file under the empty name.
std::map<std::string, OwnedTensor> ReadArrays(const std::string& path);

// NumPy has no bfloat16, so that is written as float32.
void WriteNpy(const tallow_tensor& tensor, const std::string& path);

// Throws the error, unless it is null.
void Check(tallow_error* error);

}  // namespace tallow::cli
