#include "compiler/frontends/tflite/tensors.h"

#include "compiler/ir/elements.h"

namespace tallow::compiler::tflite {
namespace {

constexpr int kBlocksKind = 2;

bool HasBlocks(const file::Tensor& tensor) {
  return tensor.quantization() != nullptr && tensor.quantization()->details_kind() == kBlocksKind;
}

// Walks the levels of a sparse tensor, each of which is dense or has compressed rows.
class SparseWalk {
 public:
  SparseWalk(const file::Sparsity& sparsity, const Dims& shape, Bytes file)
      : sparsity_(sparsity), file_(file), count_(Count(shape).constant()) {
    const List<int> order = ListOf<int>(sparsity.order());
    const List<int> blocked = ListOf<int>(sparsity.blocked_axes());
    if (order.size() != shape.size() + blocked.size() || blocked.size() > shape.size())
      throw std::out_of_range("the levels");
    strides_.resize(order.size());
    List<SymInt> outer(shape.size(), 1);
    for (size_t level = order.size(); level-- > 0;) {
      const bool is_block = level >= shape.size();
      const size_t axis = is_block ? blocked[order[level] - shape.size()] : order[level];
      strides_[level] = (outer[axis] * Count(shape, axis + 1)).constant();
      if (is_block) outer[axis] = At(sparsity.levels(), static_cast<int64_t>(level)).dense_size();
      if (strides_[level] < 0 || strides_[level] > count_) throw std::out_of_range("a block");
    }
  }

  // Where each stored element belongs, of at most so many.
  std::vector<int64_t> Positions(size_t most) {
    std::vector<int64_t> positions = {0};
    for (size_t index = 0; index < strides_.size(); ++index) {
      const file::Level& level = At(sparsity_.levels(), static_cast<int64_t>(index));
      std::vector<int64_t> next;
      for (size_t row = 0; row < positions.size(); ++row) {
        const bool is_sparse = level.is_sparse() != 0;
        const int64_t first = is_sparse ? Entry(level.starts_kind(), level.starts(), row) : 0;
        const int64_t end =
            is_sparse ? Entry(level.starts_kind(), level.starts(), row + 1) : level.dense_size();
        for (int64_t i = first; i < end; ++i) {
          const int64_t place = is_sparse ? Entry(level.indices_kind(), level.indices(), i) : i;
          // Levels before a sparse one have an entry in the file for each of their rows.
          if (place < 0 || place > count_ / std::max<int64_t>(strides_[index], 1) ||
              next.size() >= std::max(most, file_.size()))
            throw std::out_of_range("an index");
          next.push_back(positions[row] + place * strides_[index]);
        }
      }
      positions = std::move(next);
    }
    return positions;
  }

 private:
  int64_t Entry(int kind, const file::Any* list, size_t index) const {
    if (kind == 1) return At(VerifiedAs<file::Ints>(list, file_).values(), index);
    if (kind == 2) return At(VerifiedAs<file::Shorts>(list, file_).values(), index);
    return At(VerifiedAs<file::UBytes>(list, file_).values(), index);
  }

  const file::Sparsity& sparsity_;
  Bytes file_;
  int64_t count_;
  List<int64_t> strides_;
};

}  // namespace

DType TypeOf(int code) {
  static const std::map<int, DType> types = {
      {0, DType::kFloat32},      {1, DType::kFloat16},
      {2, DType::kInt32},        {3, DType::kUInt8},
      {4, DType::kInt64},        {6, DType::kBool},
      {7, DType::kInt16},        {kComplexCode, DType::kFloat64},
      {9, DType::kInt8},         {10, DType::kFloat64},
      {kInt4Code, DType::kInt8}, {18, DType::kBFloat16}};
  if (const auto found = types.find(code); found != types.end()) return found->second;
  throw Failure(Error::kUnsupportedModel,
                Text("a tensor's type is ", code == 5 ? "string" : Text("number ", code)),
                "Tallow has floats of 16 bits or more, signed integers, uint8 and bool",
                "convert the model with one of those types there");
}

bool IsQuantized(const file::Tensor& tensor) {
  const file::Quantization* quantization = tensor.quantization();
  const DType type = TypeOf(tensor.type());
  if (quantization == nullptr || IsFloat(type) || type == DType::kBool) return false;
  const size_t count = SizeOf(quantization->scales());
  return HasBlocks(tensor) || count > 1 || (count == 1 && At(quantization->scales(), 0) != 0);
}

std::optional<Scale> ScaleOf(const file::Tensor& tensor) {
  if (!IsQuantized(tensor) || SizeOf(tensor.quantization()->scales()) != 1) return std::nullopt;
  const auto* zero_points = tensor.quantization()->zero_points();
  return Scale{At(tensor.quantization()->scales(), 0),
               SizeOf(zero_points) > 0 ? static_cast<int>(At(zero_points, 0)) : 0};
}

Bytes TensorReader::Part(uint64_t offset, uint64_t size) const {
  if (!FitsWithin(offset, size, bytes().size()))
    RefuseDamaged(source_.path, "it ends before its weights do");
  return {bytes().data() + offset, size};
}

Expr TensorReader::Densified(const file::Tensor& tensor, Bytes data, Builder& builder) const {
  const Expr dense = ZeroConstant(builder, TypeOf(tensor.type()), ListOf(tensor.shape()));
  const Span<const uint8_t> contents = ElementsOf<uint8_t>(*dense.value());
  const size_t width = ElementBytes(dense.type());
  if (tensor.type() == kInt4Code || dense.type() == DType::kBool)
    Unsupported("a sparse tensor is of int4 or bool");
  const std::vector<int64_t> positions =
      SparseWalk(*tensor.sparsity(), dense.shape(), bytes()).Positions(data.size() / width);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (!FitsWithin(positions[i] * width, width, contents.size()) ||
        !FitsWithin(i * width, width, data.size()))
      throw std::out_of_range("an element");
    std::memcpy(const_cast<uint8_t*>(contents.data()) + positions[i] * width,
                data.data() + i * width, width);
  }
  return dense;
}

Expr TensorReader::Constant(const file::Tensor& tensor, Builder& builder) const {
  if (tensor.external_buffer() != 0) Unsupported("its weights lie in another file");
  const Dims shape = ListOf(tensor.shape());
  Bytes data;
  if (tensor.buffer() != 0) {
    const file::Buffer& buffer = At(model_.buffers(), tensor.buffer());
    data = buffer.offset() > 1 ? Part(buffer.offset(), buffer.size()) : BytesIn(buffer.data());
  }
  if (tensor.sparsity() != nullptr) return Densified(tensor, data, builder);
  if (data.empty() && Count(shape) != 0) return {};
  if (tensor.type() != kInt4Code)
    return ConstantIn(source_, data, builder, TypeOf(tensor.type()), shape);
  const Expr pairs = ConstantIn(source_, data, builder, DType::kUInt8, {(Count(shape) + 1) / 2});
  return known_.Folded(Reshape(Slice(UnpackNibbles(pairs, true), 0, 0, Count(shape)), shape));
}

QuantizationParameters TensorReader::ParametersOf(const file::Tensor& tensor, Expr x) const {
  const file::Quantization& given = *tensor.quantization();
  const auto shaped = [&](const std::vector<float>& numbers) {
    const auto count = static_cast<int64_t>(numbers.size());
    if (!x.builder().module().MayCompute(count * sizeof(float))) throw std::out_of_range("scales");
    if (count == 0) return Expr();
    const Expr list = x.builder().Constant(DType::kFloat32, {count}, DataOf(numbers));
    if (count == 1) return Reshape(list, {});
    // Some converters give a bias the axis of its weight.
    return x.rank() == 1 ? list : AlongAxis(list, WrapAxis(given.axis(), x.rank()), x.rank());
  };
  std::vector<float> zero_points;
  for (const int64_t level : ListOf<int64_t>(given.zero_points(), kRecords))
    zero_points.push_back(static_cast<float>(level));
  return {shaped(ListOf<float>(given.scales(), kRecords)), shaped(zero_points)};
}

GroupedLevels TensorReader::Matrix(const file::Subgraph& graph, const file::Tensor& tensor,
                                   Expr levels) const {
  const SymInt& rows = levels.size(0);
  GroupedLevels matrix = {levels, {}, {}, tensor.type() == kInt4Code};
  if (HasBlocks(tensor)) {
    const auto& blocks = VerifiedAs<file::Blocks>(tensor.quantization()->details(), bytes());
    const auto parameters = [&](int index) {
      const Expr x = Constant(At(graph.tensors(), index), levels.builder());
      return Reshape(Cast(x, DType::kFloat32), {rows, levels.size(1) / blocks.length()});
    };
    matrix.scales = parameters(blocks.scales());
    if (blocks.zero_points() >= 0) matrix.zero_points = parameters(blocks.zero_points());
    return matrix;
  }
  const auto [scale, zero_point] = ParametersOf(tensor, levels);
  matrix.scales = Expand(scale, {rows, 1});
  if (zero_point && !IsConstantZero(known_.Folded(zero_point)))
    matrix.zero_points = Expand(zero_point, {rows, 1});
  return matrix;
}

Expr TensorReader::Real(const file::Subgraph& graph, const file::Tensor& tensor,
                        Expr levels) const {
  if (!IsQuantized(tensor)) return IsHalf(levels.type()) ? Cast(levels, DType::kFloat32) : levels;
  if (HasBlocks(tensor)) return Matrix(graph, tensor, levels).Dequantized();
  // Of wider integers, only biases are levels.
  if (ElementBytes(TypeOf(tensor.type())) > 2 && !levels.value()->constant) return levels;
  return ParametersOf(tensor, levels).Dequantize(levels, known_);
}

Expr TensorReader::Stored(const file::Tensor& tensor, Expr x) const {
  const DType type = TypeOf(tensor.type());
  if (!IsQuantized(tensor) || !IsFloat(x.type()) || ElementBytes(type) > 2) return Cast(x, type);
  const int64_t span = tensor.type() == kInt4Code ? 16 : int64_t{1} << (8 * ElementBytes(type));
  const int64_t least = type == DType::kUInt8 ? 0 : -span / 2;
  return ParametersOf(tensor, x).Quantize(x, type == DType::kInt16 ? DType::kFloat32 : type, least,
                                          least + span - 1, known_);
}

}  // namespace tallow::compiler::tflite
