#include "compiler/frontends/pte/storage.h"

#include <numeric>

#include "compiler/ir/paths.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler::pte {
namespace {

// The headers that follow the FlatBuffer's own say where the segments begin.
constexpr size_t kProgramBase = 24;
constexpr size_t kDataFileBase = 32;

Part SegmentOf(const SourceFile& source, size_t base_at, const file::Segment& segment) {
  const Part whole = {&source, source.contents->bytes()};
  const auto base = NumberAt<uint64_t>(whole.bytes, base_at);
  return whole.Within(base, whole.bytes.size() - base).Within(segment.offset(), segment.size());
}

// The one with the program's name, or else all.
std::vector<SourceFile> DataFilesBeside(const std::string& program) {
  const std::string own = ParsePath(program).replace_extension(".ptd").u8string();
  const std::string folder = FolderOf(program).u8string();
  std::set<std::string> paths;
  os::ListFolder(folder.c_str(), [&](const char* name) {
    const std::string path = JoinPaths(folder, name);
    if (ParsePath(name).extension() == ".ptd" && KindAt(path) == os::FileInfo::kFile)
      paths.insert(path);
  });
  if (KindAt(own) == os::FileInfo::kFile) paths = {own};
  std::vector<SourceFile> files;
  for (const std::string& path : paths) {
    const auto contents = std::make_shared<MappedFile>();
    ThrowIfFails([&](Diagnostic& diagnostic) { return contents->Open(path.c_str(), diagnostic); });
    files.push_back({{path, ""}, contents});
  }
  return files;
}

}  // namespace

bool IsDataFile(Bytes file) { return HasAt(file, 4, "FT01") && HasAt(file, 8, "FH01"); }

DType TypeOf(const file::Tensor& tensor) {
  static const std::map<int, DType> types = {
      {0, DType::kUInt8}, {1, DType::kInt8},     {2, DType::kInt16},   {3, DType::kInt32},
      {4, DType::kInt64}, {5, DType::kFloat16},  {6, DType::kFloat32}, {7, DType::kFloat64},
      {11, DType::kBool}, {15, DType::kBFloat16}};
  if (const auto found = types.find(tensor.type()); found != types.end()) return found->second;
  throw Failure(
      Error::kUnsupportedModel, Text("a tensor's type is PyTorch's number ", int{tensor.type()}),
      "from a .pte file, Tallow takes floats of 16 bits or more, signed integers, uint8 and bool",
      "compile the PyTorch model, or export it with one of those types there");
}

List<int> DimOrderOf(const file::Tensor& tensor) {
  List<int> given = ListOf<int>(tensor.dim_order());
  List<int> plain(std::min<size_t>(SizeOf(tensor.sizes()), kMaxRank + 1));
  std::iota(plain.begin(), plain.end(), 0);
  if (given.empty()) return plain;
  if (!std::is_permutation(given.begin(), given.end(), plain.begin(), plain.end()))
    throw std::out_of_range("a dim order");
  return given;
}

Part Part::Within(uint64_t offset, uint64_t size) const {
  if (!FitsWithin(offset, size, bytes.size()))
    RefuseDamaged(file->path, "it ends before its data does");
  return {file, {bytes.data() + offset, size}};
}

Storage::Storage(const SourceFile& source, std::vector<SourceFile> data_files, Module& module)
    : source_(source),
      program_(VerifiedRoot<file::Program>(source.contents->bytes(), source.path)),
      module_(module),
      data_files_(std::move(data_files)) {
  module.CountWeight(source.contents->bytes().size());
  for (size_t i = 0; i < SizeOf(program_.segments()); ++i) Segment(i);
  for (size_t i = 0; i < SizeOf(program_.named_data()); ++i)
    own_segments_[TextOf(program_.named_data()->Get(i)->key())] =
        program_.named_data()->Get(i)->segment();
}

Part Storage::Segment(uint32_t index) const {
  const file::Segment& segment = At(program_.segments(), index);
  if (segment.size() == 0) return {&source_, {}};
  if (!HasAt(source_.contents->bytes(), 8, "eh")) throw std::out_of_range("a header");
  return SegmentOf(source_, kProgramBase, segment);
}

Part Storage::Blob(const file::Delegate& delegate) const {
  if (delegate.blob() == nullptr) throw std::out_of_range("a blob");
  if (delegate.blob()->is_segment() != 0) return Segment(delegate.blob()->index());
  return {&source_, BytesIn(At(program_.blobs(), delegate.blob()->index()).data())};
}

void Storage::OpenDataFiles() {
  if (std::exchange(has_opened_, true)) return;
  if (data_files_.empty()) data_files_ = DataFilesBeside(source_.path);
  for (const SourceFile& data : data_files_) {
    const Bytes bytes = data.contents->bytes();
    if (!IsDataFile(bytes)) {
      const FileKind kind = IdentifyFile(bytes);
      throw Failure(Error::kForeignFile, Text("'", data.path, "' is not a .ptd file"),
                    Text("it is ", kind.description),
                    kind.fix != nullptr ? kind.fix : "download, copy or export the file again");
    }
    const auto& root = VerifiedRoot<file::DataFile>(bytes, data.path);
    module_.other_files.push_back(data.path);
    module_.CountWeight(bytes.size());
    for (size_t i = 0; i < SizeOf(root.named_data()); ++i) {
      const file::NamedData& entry = *root.named_data()->Get(i);
      others_.emplace(TextOf(entry.key()),
                      SegmentOf(data, kDataFileBase, At(root.segments(), entry.segment())));
    }
  }
}

Part Storage::Named(const std::string& key) {
  if (const auto own = own_segments_.find(key); own != own_segments_.end())
    return Segment(own->second);
  OpenDataFiles();
  const auto [first, end] = others_.equal_range(key);
  constexpr const char* kFix =
      "name the model's own after it, as in: tallow compile model.pte weights.ptd";
  if (first == end) {
    throw Failure(Error::kFileAccess, "some of the model's weights are missing",
                  "they were saved in a .ptd file, and none beside the model holds them", kFix);
  }
  const Bytes bytes = first->second.bytes;
  for (auto other = std::next(first); other != end; ++other) {
    if (std::equal(bytes.begin(), bytes.end(), other->second.bytes.begin(),
                   other->second.bytes.end()))
      continue;
    throw Failure(Error::kBadCall, "two .ptd files hold different weights of one name",
                  Text("'", first->second.file->path, "' or '", other->second.file->path,
                       "' is another model's"),
                  kFix);
  }
  return first->second;
}

Expr Storage::Contents(const file::Tensor& tensor, Builder& builder) {
  const file::Extra* extra = tensor.extra();
  const List<int> order = DimOrderOf(tensor);
  Dims shape;
  for (const int axis : order) shape.emplace_back(At(tensor.sizes(), axis));
  const auto in_segment = [&](const file::Offsets& offsets) {
    const Part segment = Segment(offsets.segment());
    const uint64_t offset = At(offsets.offsets(), tensor.data());
    return segment.Within(offset, segment.bytes.size() - offset);
  };
  Part part = {&source_, {}};
  if (extra != nullptr && extra->is_external() != 0) {
    part = Named(TextOf(extra->name()));
    if (Count(shape) * ElementBytes(TypeOf(tensor)) != static_cast<int64_t>(part.bytes.size()))
      RefuseDamaged(part.file->path,
                    Text("its '", TextOf(extra->name()), "' does not fit the model"));
  } else if (tensor.data() == 0) {
    return {};
  } else if (tensor.place() != nullptr) {
    part = in_segment(At(program_.initial_offsets(),
                         extra != nullptr ? static_cast<int64_t>(extra->initial_segment()) : 0));
  } else if (SizeOf(program_.constants()) > 0) {
    part.bytes = BytesIn(At(program_.constants(), tensor.data()).data());
  } else if (program_.constant_offsets() != nullptr) {
    part = in_segment(*program_.constant_offsets());
  }
  return Permute(part.Constant(builder, TypeOf(tensor), shape), Inverse(order));
}

}  // namespace tallow::compiler::pte
