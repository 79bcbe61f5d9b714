// Reads NumPy's .npy and .npz files.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "compiler/ir/graph.h"
#include "runtime/platform/mapped_file.h"

namespace tallow::compiler {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
// In the order of DType. ml_dtypes saves bfloat16 as V2.
inline constexpr std::string_view kNpyTypeCodes[kTypeCount] = {"f4", "f8", "f2", "V2", "i8",
                                                               "i4", "i2", "i1", "u1", "b1"};

// Contiguous, and in the machine's byte order. It may lie in its file, unaligned, so that it takes
// no memory until it is copied.
struct NumpyArray {
  std::vector<uint8_t> Copy() const;

  Tensor tensor;
  std::shared_ptr<const void> owner;
  std::shared_ptr<const MappedFile> file;
};

// The arrays of an .npz file by name, or that of a .npy file under the empty name.
std::map<std::string, NumpyArray> ReadArrays(const std::string& path);

}  // namespace tallow::compiler
