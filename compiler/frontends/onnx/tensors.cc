#include "compiler/frontends/onnx/tensors.h"

#include <charconv>
#include <cstring>
#include <filesystem>

#include "compiler/frontends/method_builder.h"
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/quantization.h"
#include "compiler/ir/paths.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler::onnx {
namespace {

namespace fs = std::filesystem;

Bytes BytesIn(Name text) { return BytesOf(text.data(), text.size()); }

bool LiesIn(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

}  // namespace

DType TypeOf(int64_t code) {
  static const std::map<int64_t, DType> types = {
      {kFloat, DType::kFloat32},    {kUInt8, DType::kUInt8},     {kInt8, DType::kInt8},
      {kInt16, DType::kInt16},      {kInt32, DType::kInt32},     {kInt64, DType::kInt64},
      {kBool, DType::kBool},        {kFloat16, DType::kFloat16}, {kDouble, DType::kFloat64},
      {kBFloat16, DType::kBFloat16}};
  if (const auto found = types.find(code); found != types.end()) return found->second;
  static const std::map<int64_t, const char*> names = {{kUndefined, "left open"},
                                                       {kUInt16, "uint16"},
                                                       {8, "string"},
                                                       {12, "uint32"},
                                                       {13, "uint64"},
                                                       {14, "complex64"},
                                                       {15, "complex128"},
                                                       {kUInt4, "uint4"},
                                                       {kInt4, "int4"}};
  const auto name = names.find(code);
  throw Failure(
      Error::kUnsupportedModel,
      Text("a tensor's type is ", name != names.end() ? name->second : Text("number ", code)),
      "Tallow has floats of 16 bits or more, signed integers, uint8 and bool",
      "export the model with one of those types there");
}

DType StorageTypeOf(int64_t code) {
  if (code == kUInt16) return DType::kInt32;
  return TypeOf(code == kUInt4 ? kUInt8 : code == kInt4 ? kInt8 : code);
}

void TensorReader::RefuseTensor(const TensorProto& tensor, const std::string& what) const {
  RefuseDamaged(file_.path, Text("the tensor '", tensor.name, "' ", what));
}

// A download cache links the model and its data to files that lie side by side elsewhere.
const std::shared_ptr<const MappedFile>& TensorReader::Open(Name location) {
  if (const auto known = others_.find(location); known != others_.end()) return known->second;
  const fs::path folder = FolderOf(file_.path);
  const fs::path named = (folder / ParsePath(location)).lexically_normal();
  // On Windows, even to look at a path may reach another machine.
  const bool is_named_within = location.find('\0') == Name::npos && LiesIn(named, folder);
  const fs::path target = is_named_within ? RealPath(named.u8string()) : fs::path();
  if (!is_named_within || !(target.empty() || LiesIn(target, folder) ||
                            LiesIn(target, RealPath(file_.path).parent_path()))) {
    throw Failure(Error::kUnsupportedModel,
                  Text("the model's data '", location, "' lies outside its folder"),
                  "a model could otherwise copy any of your files into the compiled one",
                  "save the model again, with its data beside it");
  }
  const std::string real = target.u8string();
  if (KindAt(real) != os::FileInfo::kFile) {
    throw Failure(Error::kFileAccess, Text("the model's data '", location, "' is missing"),
                  "the model keeps its weights in that file, which was not copied along with it",
                  "put it into the model's folder");
  }
  const auto file = std::make_shared<MappedFile>();
  ThrowIfFails([&](Diagnostic& diagnostic) { return file->Open(real.c_str(), diagnostic); });
  if (IsLfsPointer(file->bytes())) {
    throw Failure(Error::kForeignFile, Text("'", location, "' does not hold the model's data"),
                  "it is a Git LFS pointer", "run: git lfs pull");
  }
  if (std::count(module_.other_files.begin(), module_.other_files.end(), real) == 0) {
    module_.other_files.push_back(real);
    module_.CountWeight(file->bytes().size());
  }
  return others_[location] = file;
}

Data TensorReader::External(const TensorProto& tensor, uint64_t bytes, size_t width) {
  const auto number = [&](Name key, uint64_t value) {
    const auto entry = tensor.external.find(key);
    if (entry == tensor.external.end()) return value;
    const char* end = entry->second.data() + entry->second.size();
    const auto [stop, error] = std::from_chars(end - entry->second.size(), end, value);
    if (stop != end || error != std::errc()) RefuseTensor(tensor, Text("has no valid ", key));
    return value;
  };
  const auto location = tensor.external.find("location");
  if (location == tensor.external.end()) RefuseTensor(tensor, "does not say where its data lies");
  if (number("length", bytes) != bytes)
    RefuseTensor(tensor, "has a length that is not its shape's");
  const std::shared_ptr<const MappedFile>& file = Open(location->second);
  const uint64_t offset = number("offset", 0);
  // Tensors may overlap, and each may be copied.
  if (!FitsWithin(offset, bytes, file->bytes().size()) || !module_.MayCompute(bytes))
    RefuseDamaged(std::string(location->second),
                  Text("it ends before the tensor '", tensor.name, "' does"));
  return Data::Within(file, file->bytes(), {file->bytes().data() + offset, bytes}, width);
}

Data TensorReader::Contents(const TensorProto& tensor, uint64_t bytes, size_t width) {
  if (tensor.is_external) return External(tensor, bytes, width);
  const Bytes stored = BytesIn(tensor.raw.value_or(tensor.fixed));
  const uint64_t given = stored.empty() ? tensor.integers.size() * width : stored.size();
  if (given != bytes) RefuseTensor(tensor, Text("has ", given, " bytes, and needs ", bytes));
  if (!stored.empty())
    return Data::Within(file_.contents, tensor.raw ? file_.contents->bytes() : stored, stored,
                        width);
  uint8_t* contents = nullptr;
  Data data = Data::Allocate(bytes, &contents);
  for (const int64_t number : tensor.integers)
    std::memcpy(std::exchange(contents, contents + width), &number, width);
  return data;
}

Expr TensorReader::Read(const TensorProto& tensor, Builder& builder) {
  const bool has_nibbles = tensor.type == kUInt4 || tensor.type == kInt4;
  // Any byte but 0 is true.
  const DType type = has_nibbles || tensor.type == kBool ? DType::kUInt8
                     : tensor.type == kUInt16            ? DType::kInt16
                                                         : TypeOf(tensor.type);
  const Dims shape(tensor.dims.begin(), tensor.dims.end());
  if (!IsPossibleShape(shape, type)) RefuseTensor(tensor, "has an impossible shape");
  const Dims stored = has_nibbles ? Dims{(Count(shape) + 1) / 2} : shape;
  auto known = contents_.find(&tensor);
  if (known == contents_.end()) {
    const int width = ElementBytes(type);
    known =
        contents_.emplace(&tensor, Contents(tensor, Count(stored).constant() * width, width)).first;
  }
  Expr x = builder.Constant(type, stored, known->second);
  x.value()->name = NameFrom(tensor.name);
  if (has_nibbles)
    x = Reshape(Slice(UnpackNibbles(x, tensor.type == kInt4), 0, 0, Count(shape)), shape);
  if (tensor.type == kUInt16) x = Cast(x, DType::kInt32) & UINT16_MAX;
  if (tensor.type == kBool) x = Cast(x, DType::kBool);
  if (tensor.indices == nullptr) return x;
  const Dims dense(tensor.dense_dims.begin(), tensor.dense_dims.end());
  const Expr zeros = ZeroConstant(builder, x.type(), dense);
  const Expr indices = Read(*tensor.indices, builder);
  if (indices.rank() == 2) return ScatterNd(zeros, indices, x, ops::kReplace);
  return Reshape(IndexPut(Flatten(zeros), {indices}, x, 0), dense);
}

}  // namespace tallow::compiler::onnx
