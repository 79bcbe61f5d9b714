#include "compiler/frontends/pte/values.h"

namespace tallow::compiler::pte {
namespace {

bool IsEmpty(const file::Tensor& tensor) {
  const List<int> sizes = ListOf<int>(tensor.sizes());
  return std::count(sizes.begin(), sizes.end(), 0) != 0;
}

// Whether the two have the same shape and order, so that neither is a view of the other.
bool AreAlike(const file::Tensor& a, const file::Tensor& b) {
  return ListOf<int>(a.sizes()) == ListOf<int>(b.sizes()) && DimOrderOf(a) == DimOrderOf(b);
}

}  // namespace

List<int> Values::Parts(int id) const {
  const file::Value& value = At(method_.values(), id);
  List<int> parts = {id};
  if (const auto* list = value.content_as_TensorList()) parts = ListOf<int>(list->values());
  if (const auto* list = value.content_as_OptionalTensorList()) parts = ListOf<int>(list->values());
  if (const auto* list = value.content_as_IntList()) parts = ListOf<int>(list->values());
  parts.erase(std::remove(parts.begin(), parts.end(), -1), parts.end());
  return parts;
}

Values::Key Values::KeyOf(int id) const {
  const file::Tensor* tensor = TensorAt(id);
  if (tensor == nullptr || tensor->place() == nullptr || IsEmpty(*tensor) || moved_.count(id) != 0)
    return {-1, id};
  const file::Place& place = *tensor->place();
  return {place.arena(), uint64_t{place.offset_high()} << 32 | place.offset_low()};
}

Expr Values::Whole(int id) {
  Contents& contents = contents_.at(KeyOf(id));
  if (contents.value == nullptr) contents.value = contents.make().value();
  return region_.builder()(contents.value);
}

// What is read before it is written stays from run to run. ExecuTorch shares it among methods only
// if it has a name and lies in the second arena.
void Values::AddBuffer(int id, const file::Tensor& tensor) {
  if (builder_ == nullptr) Unsupported("it is the first to read a buffer, and lies in a branch");
  std::string name = tensor.extra() != nullptr ? TextOf(tensor.extra()->name()) : "";
  const bool is_shared = !name.empty() && tensor.place()->arena() == 2;
  if (name.empty() || buffers_.count(name) != 0) name += Text("buffer_", id);
  if (!is_shared && SizeOf(storage_.program().methods()) > 1)
    name = Text(TextOf(method_.name()), ".", name);
  const Expr initial = storage_.Contents(tensor, region_.builder());
  builder_->AddState(
      name,
      initial ? initial : ZeroConstant(region_.builder(), TypeOf(tensor), ListOf(tensor.sizes())));
  buffers_[name] = id;
  Write(id, region_.state().at(name));
}

Expr Values::ReadTensor(int id, const file::Tensor& tensor) {
  Builder& builder = region_.builder();
  if (!IsWritten(id)) {
    if (IsEmpty(tensor)) return ZeroConstant(builder, TypeOf(tensor), ListOf(tensor.sizes()));
    if (tensor.place() != nullptr) {
      AddBuffer(id, tensor);
    } else if (const Expr constant = storage_.Contents(tensor, builder)) {
      Write(id, constant);
    } else {
      throw std::out_of_range("a tensor that nothing gives");
    }
  }
  const Expr whole = Whole(id);
  const file::Tensor* written = TensorAt(contents_.at(KeyOf(id)).writer);
  if (written == nullptr || whole.type() != TypeOf(tensor))
    throw std::out_of_range("a tensor's type");
  const auto known = shapes_.find(id);
  if (written == &tensor || (known == shapes_.end() && AreAlike(*written, tensor))) return whole;
  const Dims sizes = known != shapes_.end() ? known->second : ListOf(tensor.sizes());
  const List<int> order = DimOrderOf(tensor);
  Dims shape;
  for (const int axis : order) shape.push_back(sizes[axis]);
  return Permute(Reshape(Permute(whole, DimOrderOf(*written)), shape), Inverse(order));
}

Operand Values::Read(int id) {
  const file::Value& value = At(method_.values(), id);
  if (value.content() == nullptr) return {};
  Builder& builder = region_.builder();
  const auto number = [&](Operand::Kind kind, Expr fixed) {
    return Operand{kind, IsWritten(id) ? Whole(id) : fixed};
  };
  const auto list = [](const auto& items, const auto& read) {
    Operand all = {Operand::kList};
    for (const auto item : items) all.items.push_back(read(item));
    return all;
  };
  const auto element = [&](int64_t index) {
    if (index >= 0 && At(method_.values(), index).content_type() > file::Content::String)
      throw std::out_of_range("a list in a list");
    return index < 0 ? Operand() : Read(static_cast<int>(index));
  };
  switch (value.content_type()) {
    case file::Content::Int:
      return number(Operand::kInt, builder.Integer(value.content_as_Int()->value()));
    case file::Content::Bool:
      return number(Operand::kBool,
                    builder.Integer(value.content_as_Bool()->value() ? 1 : 0, DType::kBool));
    case file::Content::Double:
      return number(Operand::kFloat,
                    builder.Real(value.content_as_Double()->value(), DType::kFloat64));
    case file::Content::Tensor:
      return {Operand::kTensor, ReadTensor(id, *value.content_as_Tensor())};
    case file::Content::String:
      return {Operand::kText, {}, TextOf(value.content_as_String()->value())};
    case file::Content::IntList:
      return list(ListOf<int64_t>(value.content_as_IntList()->values()), element);
    case file::Content::TensorList:
      return list(ListOf<int>(value.content_as_TensorList()->values()), element);
    case file::Content::OptionalTensorList:
      return list(ListOf<int>(value.content_as_OptionalTensorList()->values()), element);
    case file::Content::DoubleList:
      return list(ListOf<double>(value.content_as_DoubleList()->values()), [&](double x) {
        return Operand{Operand::kFloat, builder.Real(x, DType::kFloat64)};
      });
    case file::Content::BoolList:
      return list(ListOf<int>(value.content_as_BoolList()->values()),
                  [&](int x) { return Operand{Operand::kBool, builder.Integer(x, DType::kBool)}; });
    default:
      return {};
  }
}

void Values::Write(int id, Expr x) {
  const file::Tensor* tensor = TensorAt(id);
  const file::Content kind = At(method_.values(), id).content_type();
  // A number's kind is only a placeholder for what its instruction gives.
  const DType number = IsFloat(x.type())             ? DType::kFloat64
                       : kind == file::Content::Bool ? DType::kBool
                                                     : DType::kInt64;
  if (tensor != nullptr ? SizeOf(tensor->sizes()) != x.shape().size() : x.rank() != 0)
    throw std::out_of_range("a result's rank");
  shapes_[id] = x.shape();
  contents_[KeyOf(id)] = {Cast(x, tensor != nullptr ? TypeOf(*tensor) : number).value(), {}, id};
}

void Values::WriteLater(int id, std::function<Expr()> make) {
  contents_[KeyOf(id)] = {nullptr, std::move(make), id};
}

void Values::Assign(int id, Expr x) {
  moved_.insert(id);
  Write(id, x);
}

List<int> Values::Written(const std::set<int>& ids) const {
  std::set<int> writers;
  for (const int id : ids) {
    if (const auto found = contents_.find(KeyOf(id)); found != contents_.end())
      writers.insert(found->second.writer);
  }
  return {writers.begin(), writers.end()};
}

Values Values::InBranch(Region& region, const List<int>& ids, const List<Expr>& inputs) const {
  Values inner(method_, storage_, region, nullptr);
  inner.shapes_ = shapes_;
  inner.moved_ = moved_;
  for (size_t i = 0; i < ids.size(); ++i) inner.Write(ids[i], inputs[i]);
  return inner;
}

void Values::UpdateState() {
  for (const auto& [name, id] : buffers_) {
    Expr& state = region_.state().at(name);
    state = Reshape(Read(id).value, state.shape());
  }
}

}  // namespace tallow::compiler::pte
