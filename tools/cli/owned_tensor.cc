#include "tools/cli/owned_tensor.h"

#include "compiler/ir/failure.h"
#include "runtime/core/tensor.h"

namespace tallow::cli {

void Check(tallow_error* error) {
  const std::unique_ptr<tallow_error, void (*)(tallow_error*)> owner(error, tallow_error_free);
  if (error != nullptr)
    throw compiler::Failure(static_cast<Error>(tallow_error_code(error)),
                            tallow_error_message(error));
}

OwnedTensor OwnedTensor::Allocate(int32_t type, const std::vector<int64_t>& shape) {
  tallow_tensor tensor = {nullptr, 0, type, static_cast<int32_t>(shape.size()), {}, nullptr};
  std::copy_n(shape.begin(), std::min<size_t>(shape.size(), kMaxRank), tensor.sizes);
  Check(tallow_tensor_allocate(&tensor));
  return Adopt(tensor);
}

OwnedTensor OwnedTensor::Adopt(const tallow_tensor& tensor) {
  return {tensor, {tensor.data, tallow_tensor_free}};
}

}  // namespace tallow::cli
