// Reads NumPy's .npy and .npz files.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/formats/zip_archive.h"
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

// The arrays of an .npz file by name, or that of a .npy file under the empty name. Only those that
// are asked for are read, so the others may hold anything.
class NumpyFile {
 public:
  explicit NumpyFile(std::string path);

  std::vector<std::string> names() const;
  NumpyArray Read(const std::string& name);

 private:
  std::string path_;
  std::shared_ptr<MappedFile> file_;
  std::optional<ZipArchive> archive_;
  std::map<std::string, std::string> entries_;
};

}  // namespace tallow::compiler
