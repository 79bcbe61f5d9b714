#pragma once

#include <memory>
#include <vector>

#include "tallow/tallow.h"

namespace tallow::cli {

// Throws the error, unless it is null.
void Check(tallow_error* error);

// Owns memory from tallow_tensor_allocate, a run or a file.
struct OwnedTensor {
  static OwnedTensor Allocate(int32_t type, const std::vector<int64_t>& shape);
  static OwnedTensor Adopt(const tallow_tensor& tensor);

  tallow_tensor view = {};
  std::shared_ptr<const void> owner;
};

}  // namespace tallow::cli
