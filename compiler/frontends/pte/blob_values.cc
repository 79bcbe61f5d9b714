#include "compiler/frontends/pte/blob_values.h"

#include "compiler/ir/builders/movement.h"

namespace tallow::compiler::pte {
namespace {

enum Type : uint8_t {
  kFloat = 1,
  kHalf,
  kInt8,
  kUInt8,
  kInt32Levels,
  kChannelInt8,
  kChannelInt32,
  kChannelInt4,
  kDynamicInt8,
  kGroupInt4,
  kPackedDynamicInt8,
  kInt32,
  kPackedFloat,
  kBFloat16,
};

enum ParametersKind : uint8_t { kPerChannel = 1, kPerTensor, kPerToken, kPerGroup };

bool HasNibbles(const blob::Tensor& tensor) {
  return tensor.type() == kChannelInt4 || tensor.type() == kGroupInt4;
}

DType StorageOf(const blob::Tensor& tensor) {
  switch (tensor.type()) {
    case kFloat:
      return DType::kFloat32;
    case kHalf:
      return DType::kFloat16;
    case kBFloat16:
      return DType::kBFloat16;
    case kInt8:
    case kChannelInt8:
      return DType::kInt8;
    case kUInt8:
      return DType::kUInt8;
    case kInt32Levels:
    case kChannelInt32:
    case kInt32:
      return DType::kInt32;
    default:
      Unsupported(Text("one of its tensors has XNNPACK's type number ", tensor.type()));
  }
}

}  // namespace

BlobValues::BlobValues(Part blob, Storage& storage, Region& region)
    : storage_(storage), region_(region), data_(blob), tables_(blob.bytes) {
  // A header may say where the tables and the constants lie.
  if (NumberAt<uint32_t>(blob.bytes, 4) == NumberAt<uint32_t>(BytesOf("XH00", 4), 0)) {
    tables_ =
        blob.Within(NumberAt<uint32_t>(blob.bytes, 10), NumberAt<uint32_t>(blob.bytes, 14)).bytes;
    data_ = blob.Within(NumberAt<uint32_t>(blob.bytes, 18), NumberAt<uint64_t>(blob.bytes, 22));
  }
  if (reinterpret_cast<uintptr_t>(tables_.data()) % sizeof(uint64_t) != 0)
    throw std::out_of_range("a blob");
  graph_ = &VerifiedRoot<blob::Graph>(tables_, blob.file->path);
  if (!region.builder().module().MayCompute(tables_.size()))
    throw std::out_of_range("a blob's calls");
  for (size_t i = 0; i < SizeOf(graph_->values()); ++i) {
    const blob::Value& value = *graph_->values()->Get(i);
    Entry entry;
    if (value.kind() == 2)
      entry.quantized = &VerifiedAs<blob::QuantizedTensor>(value.content(), tables_);
    entry.tensor = &VerifiedAs<blob::Tensor>(
        entry.quantized != nullptr ? static_cast<const void*>(entry.quantized->tensor())
                                   : value.content(),
        tables_);
    entries_[entry.tensor->id()] = entry;
  }
}

std::map<uint32_t, uint32_t> BlobValues::Arguments(bool outputs) const {
  std::map<uint32_t, uint32_t> ids;
  for (const auto& [id, entry] : entries_) {
    if ((entry.tensor->flags() & (outputs ? 2 : 1)) != 0) ids[entry.tensor->argument()] = id;
  }
  return ids;
}

Part BlobValues::Data(uint32_t index) const {
  if (SizeOf(graph_->places()) <= index)
    return {data_.file, BytesIn(At(graph_->buffers(), index).data())};
  const blob::DataPlace& place = At(graph_->places(), index);
  if (SizeOf(place.key()) > 0) return storage_.Named(TextOf(place.key()));
  return data_.Within(place.offset(), place.size());
}

bool BlobValues::IsRoundedDynamically(uint32_t id) const {
  const int type = entries_.at(id).tensor->type();
  return type == kDynamicInt8 || type == kPackedDynamicInt8;
}

Expr BlobValues::Stored(uint32_t id) {
  Entry& entry = entries_.at(id);
  if (entry.value) return entry.value;
  const blob::Tensor& tensor = *entry.tensor;
  if (tensor.data() == 0) throw std::out_of_range("a tensor that nothing gives");
  const Dims shape = ListOf(tensor.sizes());
  if (!HasNibbles(tensor))
    return entry.value = Data(tensor.data()).Constant(region_.builder(), StorageOf(tensor), shape);
  // A row fills whole bytes, with each level plus 8.
  const Expr pairs =
      Data(tensor.data())
          .Constant(region_.builder(), DType::kUInt8, {shape[0], (shape[1] + 1) / 2});
  const Expr flipped = Apply(ops::kBitwiseXor, pairs, Like(pairs, 0x88));
  return entry.value = region_.known().Folded(Slice(UnpackNibbles(flipped, true), 1, 0, shape[1]));
}

template <typename Table>
Expr BlobValues::Scales(const Entry& entry, DType stored) const {
  const auto& table = VerifiedAs<Table>(entry.quantized->parameters(), tables_);
  if (table.data() != 0)
    return Cast(Data(table.data()).Constant(region_.builder(), stored, {table.count()}),
                DType::kFloat32);
  const size_t count = SizeOf(table.scales());
  const Part part = {data_.file,
                     {count > 0 ? table.scales()->Data() : nullptr, count * sizeof(float)}};
  return part.Constant(region_.builder(), DType::kFloat32, {static_cast<int64_t>(count)});
}

QuantizationParameters BlobValues::ParametersOf(const Entry& entry, int rank) const {
  if (entry.quantized->parameters_kind() == kPerChannel) {
    const int axis = VerifiedAs<blob::PerChannel>(entry.quantized->parameters(), tables_).axis();
    return {
        AlongAxis(Scales<blob::PerChannel>(entry, DType::kFloat32), WrapAxis(axis, rank), rank)};
  }
  if (entry.quantized->parameters_kind() != kPerTensor)
    Unsupported("it has scales for groups or rows there");
  const auto& single = VerifiedAs<blob::PerTensor>(entry.quantized->parameters(), tables_);
  Builder& builder = region_.builder();
  return {builder.Real(single.scale(), DType::kFloat32),
          builder.Real(single.zero_point(), DType::kFloat32)};
}

std::optional<GroupedLevels> BlobValues::Matrix(uint32_t id) {
  const Entry& entry = entries_.at(id);
  const Expr levels = Stored(id);
  if (entry.quantized == nullptr || levels.rank() != 2 || levels.type() != DType::kInt8 ||
      !levels.value()->constant)
    return std::nullopt;
  GroupedLevels matrix = {levels, {}, {}, HasNibbles(*entry.tensor)};
  if (entry.quantized->parameters_kind() == kPerGroup) {
    matrix.scales =
        ReshapeInferring(Scales<blob::PerGroup>(entry, DType::kBFloat16), {levels.size(0), -1});
    return matrix;
  }
  const auto [scale, zero_point] = ParametersOf(entry, 2);
  if (WithRank(scale, 2).size(1) != 1 || (zero_point && !IsConstantZero(zero_point)))
    return std::nullopt;
  matrix.scales = Expand(scale, {levels.size(0), 1});
  return matrix;
}

Expr BlobValues::Real(uint32_t id) {
  if (id == UINT32_MAX) return {};
  const Entry& entry = entries_.at(id);
  const Expr x = Stored(id);
  if (entry.quantized == nullptr || IsFloat(x.type()))
    return IsHalf(x.type()) ? Cast(x, DType::kFloat32) : x;
  if (entry.quantized->parameters_kind() == kPerGroup)
    return Matrix(id).value_or(GroupedLevels()).Dequantized();
  return ParametersOf(entry, x.rank()).Dequantize(x, region_.known());
}

void BlobValues::SetReal(uint32_t id, Expr x) {
  Entry& entry = entries_.at(id);
  const int type = entry.tensor->type();
  if (entry.quantized != nullptr && (type == kInt8 || type == kUInt8)) {
    const int least = type == kInt8 ? INT8_MIN : 0;
    x = ParametersOf(entry, x.rank())
            .Quantize(x, StorageOf(*entry.tensor), least, least + UINT8_MAX, region_.known());
  }
  entry.value = x;
}

}  // namespace tallow::compiler::pte
