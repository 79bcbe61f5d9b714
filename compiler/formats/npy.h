// Reads NumPy's .npy and .npz files.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
// In the order of DType. ml_dtypes saves bfloat16 as V2.
inline constexpr std::string_view kNpyTypeCodes[kTypeCount] = {"f4", "f8", "f2", "V2", "i8",
                                                               "i4", "i2", "i1", "u1", "b1"};

// Contiguous, in the machine's byte order, and with kTensorPadding after it.
struct NumpyArray {
  Tensor tensor;
  std::shared_ptr<const void> owner;
};

// The arrays of an .npz file by name, or that of a .npy file under the empty name.
std::map<std::string, NumpyArray> ReadArrays(const std::string& path);

}  // namespace tallow::compiler
