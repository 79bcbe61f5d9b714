#include "tools/cli/npy.h"

#include <charconv>
#include <cstring>
#include <string_view>

#include "compiler/import/zip_archive.h"
#include "compiler/ir/failure.h"
#include "kernels/portable/half.h"
#include "kernels/portable/strided.h"
#include "runtime/core/file_kind.h"
#include "runtime/core/memory.h"
#include "runtime/platform/atomic_file.h"

namespace tallow::cli {
namespace {

using compiler::Failure;
using compiler::Text;

constexpr std::string_view kMagic = "\x93NUMPY";
// In the order of DType. ml_dtypes saves bfloat16 as V2.
constexpr std::string_view kTypeCodes[kTypeCount] = {"f4", "f8", "f2", "V2", "i8",
                                                     "i4", "i2", "i1", "u1", "b1"};

[[noreturn]] void Refuse(const std::string& name, const std::string& cause,
                         const char* fix = "save the array again with numpy.save") {
  throw Failure(Error::kForeignFile, Text("cannot read the array '", name, "'"), cause, fix);
}

struct Header {
  Tensor tensor;
  bool is_big_endian = false;
  bool is_fortran = false;
};

// What follows the key in the header's Python dictionary.
std::string_view Field(std::string_view header, const std::string& key, const std::string& name) {
  size_t at = header.find(key);
  if (at != std::string_view::npos) at = header.find_first_not_of("'\": ", at + key.size());
  if (at == std::string_view::npos) Refuse(name, "its header has no " + key);
  return header.substr(at);
}

Header ParseHeader(std::string_view text, const std::string& name) {
  Header header;
  std::string_view code = Field(text, "descr", name);
  code = code.substr(0, code.find_first_of("'\""));
  header.is_big_endian = code.substr(0, 1) == ">";
  const auto* type = std::find(std::begin(kTypeCodes), std::end(kTypeCodes),
                               code.substr(std::min<size_t>(code.size(), 1)));
  if (type == std::end(kTypeCodes)) {
    Refuse(name, Text("Tallow has no element type like '", code, "'"),
           "convert it with astype, for example to float32");
  }
  header.tensor.type = static_cast<DType>(type - std::begin(kTypeCodes));
  header.is_fortran = Field(text, "fortran_order", name).substr(0, 4) == "True";

  std::string_view sizes = Field(text, "shape", name);
  sizes = sizes.substr(0, sizes.find(')'));
  for (size_t at = 0; (at = sizes.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(sizes.data() + at, sizes.data() + sizes.size(), size);
    if (error != std::errc() || header.tensor.rank() == kMaxRank)
      Refuse(name, "its shape is malformed, or has over 8 dimensions");
    header.tensor.shape.Append(size);
    at = end - sizes.data();
  }
  if (!IsValidShape(header.tensor.shape, header.tensor.type))
    Refuse(name, "its shape is impossible");
  return header;
}

OwnedTensor ParseNpy(Bytes file, const std::string& name) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.substr(0, kMagic.size()) != kMagic) {
    Refuse(name, Text("it is not a .npy or .npz file, but ", IdentifyFile(file).description),
           "save the input with numpy.save");
  }
  constexpr size_t kLengthOffset = 8;
  const size_t length_bytes = text.size() > kMagic.size() && text[kMagic.size()] == 1 ? 2 : 4;
  const size_t start = kLengthOffset + length_bytes;
  uint32_t length = 0;
  if (file.size() >= start) std::memcpy(&length, file.data() + kLengthOffset, length_bytes);
  if (!FitsWithin(start, length, file.size())) Refuse(name, "it is truncated");
  const Header header = ParseHeader(text.substr(start, length), name);
  Tensor tensor = header.tensor;
  if (!FitsWithin(start + length, tensor.bytes(), file.size())) Refuse(name, "it is truncated");

  const int width = ElementBytes(tensor.type);
  ops::Strided source = ops::Contiguous(tensor);
  source.data = const_cast<uint8_t*>(file.data()) + start + length;
  for (int i = 0; header.is_fortran && i < tensor.rank(); ++i)
    source.strides[i] = tensor.shape.Count(0, i) * width;
  OwnedTensor result = OwnedTensor::Allocate(static_cast<int32_t>(tensor.type),
                                             {tensor.shape.begin(), tensor.shape.end()});
  tensor.data = result.view.data;
  ops::CopyStrided(tensor.shape, ops::Contiguous(tensor), source, width);
  for (size_t at = 0; header.is_big_endian && at < tensor.bytes(); at += width) {
    std::reverse(tensor.as<uint8_t>() + at, tensor.as<uint8_t>() + at + width);
  }
  return result;
}

}  // namespace

std::map<std::string, OwnedTensor> ReadArrays(const std::string& path) {
  const auto file = std::make_shared<MappedFile>();
  compiler::ThrowIfFails(
      [&](Diagnostic& diagnostic) { return file->Open(path.c_str(), diagnostic); });
  if (!IsZipFile(file->bytes())) return {{"", ParseNpy(file->bytes(), path)}};
  compiler::ZipArchive archive(file, path);
  std::map<std::string, OwnedTensor> arrays;
  for (const auto& [entry, position] : archive.entries()) {
    arrays[entry.substr(0, entry.rfind(".npy"))] =
        ParseNpy(archive.Read(entry).bytes, Text(path, ":", entry));
  }
  return arrays;
}

void WriteNpy(const tallow_tensor& tensor, const std::string& path) {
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
    const auto* halves = static_cast<const ops::BFloat16*>(data);
    widened = std::vector<float>(halves, halves + count);
    data = widened.data();
    type = DType::kFloat32;
  }
  std::string header =
      Text(kMagic, '\1', '\0', "??{'descr': '<", kTypeCodes[static_cast<int>(type)],
           "', 'fortran_order': False, 'shape': (", shape, ")}");
  header.resize(RoundUp(header.size() + 1, 64), ' ');
  header.back() = '\n';
  const auto length = static_cast<uint16_t>(header.size() - 10);
  std::memcpy(&header[8], &length, sizeof(length));
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    AtomicFile file;
    TALLOW_TRY(file.Open(path.c_str(), diagnostic));
    TALLOW_TRY(
        file.Write({reinterpret_cast<const uint8_t*>(header.data()), header.size()}, diagnostic));
    TALLOW_TRY(
        file.Write({static_cast<const uint8_t*>(data), count * ElementBytes(type)}, diagnostic));
    return file.Commit(diagnostic);
  });
}

}  // namespace tallow::cli
