#include "compiler/formats/npy.h"

#include <charconv>
#include <cstring>

#include "compiler/ir/failure.h"
#include "kernels/portable/strided.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler {
namespace {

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
  const auto* type = std::find(std::begin(kNpyTypeCodes), std::end(kNpyTypeCodes),
                               code.substr(std::min<size_t>(code.size(), 1)));
  if (type == std::end(kNpyTypeCodes)) {
    Refuse(name, Text("Tallow has no element type like '", code, "'"),
           "convert it with astype, for example to float32");
  }
  header.tensor.type = static_cast<DType>(type - std::begin(kNpyTypeCodes));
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

NumpyArray ParseNpy(const Data& entry, const std::shared_ptr<const MappedFile>& mapped,
                    const std::string& name) {
  const Bytes file = entry.bytes;
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.substr(0, kNpyMagic.size()) != kNpyMagic) {
    Refuse(name, Text("it is not a .npy or .npz file, but ", IdentifyFile(file).description),
           "save the input with numpy.save");
  }
  constexpr size_t kLengthOffset = 8;
  const size_t length_bytes = text.size() > kNpyMagic.size() && text[kNpyMagic.size()] == 1 ? 2 : 4;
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
  if (!header.is_fortran && !header.is_big_endian)
    return {{source.data, tensor.type, tensor.shape}, entry.owner, mapped};
  for (int i = 0; header.is_fortran && i < tensor.rank(); ++i)
    source.strides[i] = tensor.shape.Count(0, i) * width;
  uint8_t* contents = nullptr;
  const Data data = Data::Allocate(tensor.bytes(), &contents);
  tensor.data = contents;
  ops::CopyStrided(tensor.shape, ops::Contiguous(tensor), source, width);
  for (size_t at = 0; header.is_big_endian && at < tensor.bytes(); at += width) {
    std::reverse(tensor.as<uint8_t>() + at, tensor.as<uint8_t>() + at + width);
  }
  return {tensor, data.owner, mapped};
}

}  // namespace

std::vector<uint8_t> NumpyArray::Copy() const {
  std::vector<uint8_t> bytes(tensor.as<uint8_t>(), tensor.as<uint8_t>() + tensor.bytes());
  // The system maps the pages around those that are read too.
  file->Release(file->bytes());
  return bytes;
}

NumpyFile::NumpyFile(std::string path)
    : path_(std::move(path)), file_(std::make_shared<MappedFile>()) {
  // Masks and other flat arrays come near to the most that deflate can do.
  constexpr uint64_t kMostCompression = 1032;
  ThrowIfFails([&](Diagnostic& diagnostic) { return file_->Open(path_.c_str(), diagnostic); });
  if (!IsZipFile(file_->bytes())) {
    entries_[""];
    return;
  }
  for (const auto& [entry, position] : archive_.emplace(file_, path_, kMostCompression).entries())
    entries_[entry.substr(0, entry.rfind(".npy"))] = entry;
}

std::vector<std::string> NumpyFile::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) all.push_back(name);
  return all;
}

NumpyArray NumpyFile::Read(const std::string& name) {
  if (!archive_) return ParseNpy({file_, file_->bytes()}, file_, path_);
  const std::string& entry = entries_.at(name);
  NumpyArray array = ParseNpy(archive_->Read(entry, false), file_, Text(path_, ":", entry));
  file_->Release(file_->bytes());
  return array;
}

}  // namespace tallow::compiler
