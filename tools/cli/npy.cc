#include "tools/cli/npy.h"

#include <cstring>

#include "api/session.h"
#include "compiler/formats/npy.h"
#include "compiler/ir/failure.h"
#include "runtime/core/half.h"

namespace tallow::cli {

using compiler::Text;

OwnedTensor CopyOf(const compiler::NumpyArray& array) {
  uint8_t* contents = nullptr;
  Tensor tensor = array.tensor;
  const compiler::Data data = compiler::Data::Allocate(tensor.bytes(), &contents);
  std::copy_n(tensor.as<uint8_t>(), tensor.bytes(), contents);
  tensor.data = contents;
  return {ExportTensor(tensor), data.owner};
}

void WriteNpy(const tallow_tensor& tensor, const std::string& path, FileSet& files) {
  auto type = static_cast<DType>(tensor.type);
  size_t count = 1;
  std::string shape;
  for (int i = 0; i < tensor.rank; ++i) {
    count *= tensor.sizes[i];
    shape += Text(tensor.sizes[i], ",");
  }
  const void* data = tensor.data;
  std::vector<float> widened;
  if (type == DType::kBFloat16) {
    const auto* halves = static_cast<const BFloat16*>(data);
    widened = std::vector<float>(halves, halves + count);
    data = widened.data();
    type = DType::kFloat32;
  }
  std::string header = Text(compiler::kNpyMagic, '\1', '\0', "??{'descr': '<",
                            compiler::kNpyTypeCodes[static_cast<int>(type)],
                            "', 'fortran_order': False, 'shape': (", shape, ")}");
  header.resize(RoundUp(header.size() + 1, 64), ' ');
  header.back() = '\n';
  const auto length = static_cast<uint16_t>(header.size() - 10);
  std::memcpy(&header[8], &length, sizeof(length));
  files.Add(path, {BytesOf(header.data(), header.size()),
                   {static_cast<const uint8_t*>(data), count * ElementBytes(type)}});
}

}  // namespace tallow::cli
