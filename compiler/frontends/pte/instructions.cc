#include "compiler/frontends/pte/instructions.h"

#include "compiler/frontends/pt2/single_call.h"
#include "compiler/frontends/pte/blob_nodes.h"
#include "runtime/executor/program_file.h"

namespace tallow::compiler::pte {
namespace {

constexpr std::string_view kXnnpack = "XnnpackBackend";

bool Draws(const std::string& name) { return name == "aten::rand" || name == "aten::randn"; }

// As a .pt2 file names the form that returns its results.
std::string TargetOf(std::string name, std::string overload) {
  if (name.back() == '_') name.pop_back();
  name.replace(name.find("::"), 2, ".");
  if (overload == "dim_max" || overload == "dim_min") return name + ".dim";
  if (name.find("_per_tensor") != std::string::npos && overload == "Tensor_out")
    return name + ".tensor";
  overload = overload.substr(0, overload.rfind("_out"));
  return name + "." +
         (overload.empty() || overload == "out" || overload == "unary" ? "default" : overload);
}

Argument ArgumentOf(const Operand& operand, SingleCall& call, KnownValues& known) {
  Argument argument;
  if (operand.kind == Operand::kList) argument.kind = Argument::kList;
  for (const Operand& item : operand.items) argument.items.push_back(ArgumentOf(item, call, known));
  if (operand.kind == Operand::kText) argument = {Argument::kText, operand.text};
  if (!operand.value) return argument;
  if (operand.kind == Operand::kTensor) return call.Tensor(operand.value);
  if (operand.value.type() == DType::kInt64) return call.Size(known.Read(operand.value)[0]);
  const std::optional<List<double>> fixed = known.Reals(operand.value);
  if (!fixed) return call.Tensor(operand.value);
  const bool is_float = IsFloat(operand.value.type());
  return {is_float ? Argument::kFloat : Argument::kBool, "", is_float || (*fixed)[0] == 0 ? 0 : 1,
          (*fixed)[0]};
}

}  // namespace

Instructions::Instructions(const file::Method& method, Storage& storage, bool is_resized)
    : method_(method), storage_(storage), is_resized_(is_resized) {
  if (SizeOf(method.chains()) > 1) Unsupported("a method has several chains of instructions");
  if (SizeOf(method.chains()) == 1) all_ = method.chains()->Get(0)->instructions();
}

Origin Instructions::OriginOf(size_t index) const {
  std::string name = "a branch";
  if (const file::KernelCall* call = at(index).action_as_KernelCall()) {
    const file::Operator& op = At(method_.operators(), call->target());
    name = TextOf(op.name()) + (SizeOf(op.overload()) > 0 ? "." : "") + TextOf(op.overload());
  } else if (const file::DelegateCall* delegate = at(index).action_as_DelegateCall()) {
    name = "a blob for " + TextOf(At(method_.delegates(), delegate->target()).name());
  }
  return {name, Text(TextOf(method_.name()), ".", index), ""};
}

bool Instructions::Survey(Refusals& refusals) const {
  bool draws = false;
  for (size_t i = 0; i < SizeOf(all_); ++i) {
    if (const file::KernelCall* call = at(i).action_as_KernelCall()) {
      const file::Operator& op = At(method_.operators(), call->target());
      draws |= Draws(TextOf(op.name()));
      if (FindKernel(TextOf(op.name()), TextOf(op.overload())) == nullptr)
        refusals.Add({"", OriginOf(i), ""}, UnknownOperator());
    }
    const file::DelegateCall* call = at(i).action_as_DelegateCall();
    if (call == nullptr || TextOf(At(method_.delegates(), call->target()).name()) == kXnnpack)
      continue;
    refusals.Add(
        {"", OriginOf(i), ""},
        {Error::kUnsupportedModel, "Tallow cannot read it",
         "it is compiled for that back end, and only XNNPACK's blobs keep their graph",
         "export the model with XnnpackPartitioner or with none, or compile the PyTorch model"});
  }
  return draws;
}

List<int> Instructions::CallKernel(Values& values, const file::KernelCall& call) {
  const file::Operator& op = At(method_.operators(), call.target());
  const std::string name = TextOf(op.name());
  const Kernel& kernel = *FindKernel(name, TextOf(op.overload()));
  if (name.find("::") == std::string::npos) throw std::out_of_range("an operator's name");
  const List<int> ids = ListOf<int>(call.arguments());
  Region& region = values.region();
  Operands operands = {region.builder(), region.known()};
  std::istringstream words(kernel.arguments);
  size_t next = 0;
  for (std::string word; words >> word; ++next) {
    if (word[0] == '_') continue;
    operands.all.emplace_back(word, values.Read(ids[next]));
    kRecords.Check(operands_ += 1 + operands.all.back().second.items.size());
  }
  // The results follow, and then what it returns, which are those again.
  List<int> results;
  for (size_t i = next; i < std::max(ids.size() - 1, next + 1); ++i) {
    for (const int id : values.Parts(ids[i])) results.push_back(id);
    kOperands.Check(results.size());
  }
  if (kernel.lower != nullptr) {
    values.Write(results[0], kernel.lower(operands));
    return results;
  }

  const auto single =
      std::make_shared<SingleCall>(region.builder(), TargetOf(name, TextOf(op.overload())));
  for (const auto& [word, operand] : operands.all)
    single->Add(word, ArgumentOf(operand, *single, region.known()));
  const List<Dims> shapes = is_resized_ && kernel.shapes != nullptr
                                ? kernel.shapes(operands, results.size())
                                : List<Dims>();
  std::vector<SingleCall::Result> types;
  for (const int id : results) {
    const file::Tensor* tensor = values.TensorAt(id);
    if (tensor == nullptr) throw std::out_of_range("a result");
    const Dims shape = shapes.empty() ? ListOf(tensor->sizes()) : shapes[types.size()];
    types.push_back({TypeOf(*tensor), {shape.begin(), shape.end()}, types.empty()});
    if (is_resized_ && shapes.empty() && tensor->is_dynamic() != 0)
      types.back().sizes.assign(shape.size(), std::nullopt);
  }
  const List<Expr> given =
      single->Lower(types, Draws(name) ? &region.state().at(kRandomState) : nullptr);
  for (size_t i = 0; i < results.size(); ++i) {
    if (given[i]) {
      values.Write(results[i], given[i]);
      continue;
    }
    // Such as the indices of a maximum, which would slow it down.
    std::vector<SingleCall::Result> more = types;
    more[i].is_needed = true;
    values.WriteLater(results[i], [=] { return single->Lower(more)[i]; });
  }
  if (name.back() == '_') values.Write(ids[0], given[0]);
  return results;
}

// A blob sees each tensor as it lies in memory.
List<int> Instructions::CallDelegate(Values& values, const file::DelegateCall& call, size_t index) {
  const List<int> ids = ListOf<int>(call.arguments());
  const auto order = [&](uint32_t position) {
    const file::Tensor* tensor = values.TensorAt(ids[position]);
    if (tensor == nullptr) throw std::out_of_range("a blob's argument");
    return DimOrderOf(*tensor);
  };
  BlobValues blob(storage_.Blob(At(method_.delegates(), call.target())), storage_, values.region());
  for (const auto& [position, id] : blob.Arguments(false))
    blob.SetStored(id, Permute(values.Read(ids[position]).value, order(position)));
  LiftNodes(blob, values.region(), OriginOf(index));
  List<int> results;
  for (const auto& [position, id] : blob.Arguments(true)) {
    values.Write(ids[position], Permute(blob.Stored(id), Inverse(order(position))));
    results.push_back(ids[position]);
  }
  return results;
}

// The first branch ends in a jump past the second, and both end in moves to the results.
size_t Instructions::Branch(Values& values, size_t index, uint64_t depth, List<int>& results) {
  kGraphDepth.Check(depth);
  const file::JumpUnless& jump = *at(index).action_as_JumpUnless();
  const auto middle = static_cast<size_t>(std::max(jump.target(), 0));
  const file::JumpUnless* skip =
      middle > index + 1 ? at(middle - 1).action_as_JumpUnless() : nullptr;
  if (skip == nullptr || skip->target() < jump.target())
    Unsupported("it is a loop, such as map or scan");
  const size_t end = skip->target();
  std::set<int> mentioned;
  const auto mention = [&](const flatbuffers::Vector<int32_t>* ids) {
    for (const int id : ListOf<int>(ids)) {
      for (const int part : values.Parts(id)) mentioned.insert(part);
      kRecords.Check(++operands_);
    }
  };
  for (size_t i = index + 1; i < end; ++i) {
    kRecords.Check(++operands_);
    if (const auto* kernel = at(i).action_as_KernelCall()) mention(kernel->arguments());
    if (const auto* delegate = at(i).action_as_DelegateCall()) mention(delegate->arguments());
    if (const auto* inner = at(i).action_as_JumpUnless()) mentioned.insert(inner->condition());
    if (const auto* move = at(i).action_as_Move()) mentioned.insert(move->source());
  }
  const List<int> ids = values.Written(mentioned);
  List<Expr> operands;
  for (const int id : ids) operands.push_back(values.Whole(id));
  const auto body = [&](size_t first, size_t last) -> Region::Body {
    return [&, first, last](Region& region, const List<Expr>& inputs) {
      Values inner = values.InBranch(region, ids, inputs);
      results.clear();
      for (size_t i = first; i < last;) {
        if (const file::Move* move = at(i).action_as_Move()) results.push_back(move->target());
        List<int> ignored;
        i = Step(inner, i, depth + 1, ignored);
      }
      List<Expr> outputs;
      for (const int id : results) outputs.push_back(inner.Read(id).value);
      return outputs;
    };
  };
  const List<Expr> outputs = values.region().If(values.Read(jump.condition()).value, operands,
                                                body(index + 1, middle - 1), body(middle, end));
  for (size_t i = 0; i < results.size(); ++i) values.Assign(results[i], outputs[i]);
  return end;
}

size_t Instructions::Step(Values& values, size_t index, uint64_t depth, List<int>& results) {
  size_t next = index + 1;
  values.region().AtNode(OriginOf(index), [&] {
    if (const auto* kernel = at(index).action_as_KernelCall())
      results = CallKernel(values, *kernel);
    if (const auto* delegate = at(index).action_as_DelegateCall())
      results = CallDelegate(values, *delegate, index);
    if (const auto* move = at(index).action_as_Move())
      values.Assign(move->target(), values.Read(move->source()).value);
    if (at(index).action_as_JumpUnless() != nullptr) next = Branch(values, index, depth, results);
  });
  return next;
}

void Instructions::Run(Values& values,
                       const std::function<void(size_t index, const List<int>& results)>& after) {
  for (size_t index = 0; index < SizeOf(all_);) {
    List<int> results;
    const size_t next = Step(values, index, 0, results);
    after(std::exchange(index, next), results);
  }
}

}  // namespace tallow::compiler::pte
