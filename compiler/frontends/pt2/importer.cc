// A method's boundary: its inputs, weights, outputs and state.
#include "compiler/frontends/pt2/importer.h"

#include <map>
#include <set>

#include "compiler/frontends/pt2/merged_inputs.h"
#include "compiler/frontends/pt2/node_importer.h"
#include "compiler/frontends/pt2/state.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/dim_order.h"
#include "compiler/ir/example_call.h"
#include "runtime/executor/program_file.h"

namespace tallow::compiler {
namespace {

class MethodImporter {
 public:
  MethodImporter(const ExportedProgram& program, Module& module, Refusals& refusals)
      : program_(program),
        refusals_(refusals),
        symbols_(program),
        builder_(module, method_.graph.nodes),
        scope_(program.graph, symbols_, builder_) {}

  void Run() {
    method_.name = program_.name;
    if (!Attempt([&] { ImportUserInputs(); })) return;
    Attempt([&] { symbols_.AddGuards(builder_); });
    Attempt([&] { GuardMergedInputs(program_, scope_); });
    for (size_t i = 0; i < program_.input_roles.size(); ++i) {
      if (program_.input_roles[i].kind != Role::kUser) Attempt([&] { ImportWeight(i); });
    }
    scope_.random_counter = std::make_shared<TensorRef>(builder_.Integer(0).value(), counter_meta_);
    NodeImporter(scope_, refusals_).Run();
    builder_.set_debug_handle(0);
    if (refusals_.empty()) Attempt([&] { ImportOutputs(); });
    if (scope_.random_counter->storage().was_written()) {
      weights_.push_back({{kRandomState}, nullptr, scope_.random_counter});
    }
  }

  const std::vector<LiftedWeight>& weights() const { return weights_; }

  // Turns a weight, which nodes have read as a constant so far, into an input.
  void MakeState(const LiftedWeight& weight, size_t state) {
    AddInput(weight);
    method_.states.push_back(state);
  }

  void MakeWrittenWeightsInputs() {
    for (LiftedWeight& weight : std::exchange(weights_, {})) {
      if (weight.weight == nullptr || !weight.ref->storage().was_written()) {
        weights_.push_back(std::move(weight));
        continue;
      }
      AddInput(weight);
      std::vector<InputRange>& ranges = method_.input_ranges.emplace_back();
      for (const SymInt& size : method_.graph.inputs.back()->shape)
        ranges.push_back({size.bounds()});
    }
  }

  Method TakeMethod() { return std::move(method_); }

 private:
  template <typename Function>
  bool Attempt(const Function& function) {
    try {
      function();
      return true;
    } catch (const Failure& failure) {
      refusals_.Add(failure);
    } catch (const std::logic_error&) {
      refusals_.Add(Failure::Usual(Error::kDamagedFile, "the program's signature is malformed"));
    }
    return false;
  }

  void AddInput(const LiftedWeight& weight) {
    Value* value = weight.ref->storage().initial;
    value->constant.reset();
    value->dim_order.clear();
    method_.graph.inputs.push_back(value);
    AddUpdate(*weight.ref, method_.graph.inputs.size() - 1);
  }

  void ImportUserInputs() {
    List<const Argument*> inputs;
    std::vector<Symbols::InputSize> sizes;
    for (size_t i = 0; i < program_.input_roles.size(); ++i) {
      if (program_.input_roles[i].kind != Role::kUser) continue;
      const Argument& input = program_.graph.inputs[i];
      input_leaves_.push_back(LeafOf(input, inputs.size()));
      if (input.kind == Argument::kTensor) {
        const List<Formula>& shape = scope_.Meta(input).sizes;
        for (int d = 0; d < static_cast<int>(shape.size()); ++d) {
          sizes.push_back({&shape[d], inputs.size(), d, Text(input.text, ".shape[", d, "]")});
        }
      } else if (input.kind == Argument::kSymbolic) {
        sizes.push_back({&program_.graph.scalars.at(input.text), inputs.size(), -1, input.text});
      } else {
        continue;
      }
      inputs.push_back(&input);
    }
    const std::vector<InputRange> ranges = symbols_.BindInputs(sizes, method_);
    method_.input_ranges.resize(inputs.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i].dimension >= 0) method_.input_ranges[sizes[i].input].push_back(ranges[i]);
    }
    for (const Argument* input : inputs) AddUserInput(*input);
  }

  void AddUserInput(const Argument& input) {
    Module& module = builder_.module();
    if (input.kind == Argument::kSymbolic) {
      if (scope_.NumberKind(input) != Argument::kInt)
        Unsupported("only ints can be dynamic Python inputs");
      method_.graph.inputs.push_back(module.NewValue(DType::kInt64, {}));
      // It may be tied to a size.
      const Expr value = builder_(method_.graph.inputs.back());
      builder_.EmitAll(ops::kAssert, {value == scope_.Operand(input, DType::kInt64)}, {});
    } else {
      const TensorMeta& meta = scope_.Meta(input);
      Dims shape = symbols_.Shape(meta.sizes);
      if (meta.is_complex()) {
        shape.emplace_back(2);
        method_.input_ranges.at(method_.graph.inputs.size()).push_back({{2, 2}});
      }
      method_.graph.inputs.push_back(
          module.NewValue(meta.is_complex() ? DType::kFloat32 : meta.type(), shape));
      const Expr value = builder_(method_.graph.inputs.back());
      scope_.Define(input, (meta.is_complex() ? PairsToComplex(value) : value).value());
    }
    method_.graph.inputs.back()->name = input.text;
    // A copy, as in-place operators such as unsqueeze_ may change the scope's.
    user_inputs_.push_back(input.kind == Argument::kTensor
                               ? std::make_shared<TensorRef>(*scope_.Ref(input))
                               : nullptr);
  }

  Leaf LeafOf(const Argument& argument, size_t index) const {
    if (argument.kind == Argument::kTensor) {
      return {nullptr, index, scope_.Meta(argument).is_complex() ? "complex" : "tensor"};
    }
    if (argument.kind > Argument::kText)
      Unsupported("an input or output is neither a tensor nor a number");
    if (argument.kind != Argument::kSymbolic) return {&argument};
    const Argument::Kind kind = scope_.NumberKind(argument);
    return {nullptr, index,
            kind == Argument::kInt     ? "int"
            : kind == Argument::kFloat ? "float"
                                       : "bool"};
  }

  void ImportWeight(size_t index) {
    const Role& role = program_.input_roles[index];
    const Argument& input = program_.graph.inputs[index];
    if (role.kind == Role::kToken) return;
    if (role.kind != Role::kWeight)
      Unsupported(Text("the model has an input of the kind '", role.name, "'"));
    const Weight& weight = program_.weights.at(role.name);
    if (weight.pickled) {
      throw Failure(Error::kUnsupportedModel, Text("the weight '", role.name, "' is pickled"),
                    "it is a tensor subclass or a custom object, and Tallow never unpickles",
                    "turn it into a plain tensor before exporting");
    }
    const TensorMeta& meta = weight.meta;
    const std::string identity =
        Text(weight.file, " ", meta.offset.text, " ", Join(symbols_.Shape(meta.sizes)), " ",
             Join(symbols_.Shape(meta.strides)));
    const auto [known, is_new] = weight_indices_.emplace(identity, weights_.size());
    if (is_new)
      weights_.push_back(
          {{}, &weight, std::make_shared<TensorRef>(LoadWeight(role.name, weight), meta)});
    LiftedWeight& lifted = weights_.at(known->second);
    lifted.names.push_back(role.name);
    if (!weight.identity.empty()) lifted.identity = weight.identity;
    lifted.is_read |= scope_.read_names.count(input.text) != 0;
    scope_.tensors[input.text] = std::make_shared<TensorRef>(*lifted.ref);
    weight_refs_[role.name] = lifted.ref;
  }

  // A file holds a whole storage, from which the weight's strides select.
  Value* LoadWeight(const std::string& name, const Weight& weight) {
    const TensorMeta& meta = weight.meta;
    const Bytes bytes = weight.storage.bytes;
    const int64_t width = ElementBytes(meta.type());
    const Dims shape = symbols_.Shape(meta.sizes);
    Node select;
    select.op = &ops::kAsStrided;
    const Dims strides = symbols_.Shape(meta.strides);
    const SymInt offset = symbols_.Evaluate(meta.offset).value;
    select.ints = Encode(*select.op, AsStridedAttrsOf(offset, strides)).ints;
    select.inputs = {
        builder_.module().NewValue(meta.type(), {static_cast<int64_t>(bytes.size()) / width})};
    select.inputs[0]->constant = weight.storage;
    select.outputs = {builder_.module().NewValue(meta.type(), shape)};
    const auto size = static_cast<size_t>(FixedValue(select.output()->bytes()));
    try {
      CheckNode(select);
    } catch (const Failure&) {
      throw Failure(Error::kUnsupportedModel,
                    Text("the file lacks the data of the weight '", name, "'"),
                    "the model was exported on the meta device or with fake tensors",
                    "load the weights before exporting");
    }
    builder_.module().CountWeight(std::min(size, bytes.size()));
    if (size > bytes.size() && !builder_.module().MayCompute(size)) {
      throw Failure(Error::kUnsupportedModel,
                    Text("the weight '", name, "' repeats its data to ", size, " bytes"),
                    "it was made with expand, and is far larger than what the file holds",
                    "expand it in forward instead");
    }
    std::vector<Data> data;
    const std::optional<List<int>> dim_order =
        size > 0 ? DenseDimOrder(shape, strides) : std::nullopt;
    if (dim_order) {
      data = {{weight.storage.owner, {bytes.data() + FixedValue(offset) * width, size}}};
    } else {
      ThrowIfFails([&](Diagnostic& diagnostic) {
        return ExampleCall(select, diagnostic).Evaluate(*select.op, &data);
      });
    }
    Value* value = builder_.Constant(meta.type(), shape, data[0]).value();
    value->name = name;
    if (dim_order) value->dim_order = *dim_order;
    return value;
  }

  void ImportOutputs() {
    std::vector<Leaf> leaves;
    std::vector<std::pair<TensorRef*, Expr>> writes;
    for (size_t i = 0; i < program_.output_roles.size(); ++i) {
      const Role& role = program_.output_roles[i];
      const Argument& output = program_.graph.outputs[i];
      if (role.kind == Role::kToken) continue;
      if (role.kind == Role::kOther)
        Unsupported(Text("the model has an output of the kind '", role.name, "'"));
      if (role.kind != Role::kUser) {
        TensorRef& target =
            *(role.kind == Role::kWeight ? weight_refs_ : scope_.tensors).at(role.name);
        const Expr old = target.Read(builder_);
        writes.emplace_back(&target, Expand(scope_.Operand(output, old.type()), old.shape()));
        continue;
      }
      leaves.push_back(LeafOf(output, method_.output_names.size()));
      if (leaves.back().literal != nullptr) continue;
      method_.graph.outputs.push_back(OutputValue(output).value());
      method_.output_names.emplace_back();
    }
    NameOutputs(leaves);
    for (const auto& [target, contents] : writes) target->Write(contents);
    for (size_t i = 0; i < user_inputs_.size(); ++i) {
      if (user_inputs_[i] == nullptr) continue;
      user_inputs_[i]->RequireUnaffected(builder_);
      AddUpdate(*user_inputs_[i], i);
    }
    for (const LiftedWeight& weight : weights_) weight.ref->RequireUnaffected(builder_);
    method_.signature = program_.Signature(input_leaves_, leaves);
    RefuseWrittenOverlaps();
  }

  void NameOutputs(const std::vector<Leaf>& leaves) {
    const std::vector<std::string> paths = program_.OutputPaths();
    std::set<std::string> taken;
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (leaves[i].literal != nullptr) continue;
      std::string name =
          i < paths.size() && !paths[i].empty() ? paths[i] : Text("output_", leaves[i].index);
      while (!taken.insert(name).second) name += Text("_", leaves[i].index);
      method_.output_names[leaves[i].index] = name;
    }
  }

  Expr OutputValue(const Argument& output) {
    if (output.kind != Argument::kTensor) {
      const Argument::Kind kind = scope_.NumberKind(output);
      return scope_.Operand(output, kind == Argument::kInt     ? DType::kInt64
                                    : kind == Argument::kFloat ? DType::kFloat64
                                                               : DType::kBool);
    }
    const Expr value = scope_.Ref(output)->Read(builder_);
    return scope_.Meta(output).is_complex() ? ComplexToPairs(value) : value;
  }

  // Its first byte in its file, and the one after its last.
  std::pair<int64_t, int64_t> ExtentOf(const TensorMeta& meta) {
    const Dims sizes = symbols_.Shape(meta.sizes);
    const Dims strides = symbols_.Shape(meta.strides);
    const SymInt first = symbols_.Evaluate(meta.offset).value;
    SymInt end = first + 1;
    for (size_t i = 0; i < sizes.size(); ++i) end = end + (sizes[i] - 1) * strides[i];
    const int64_t width = ElementBytes(meta.type());
    return {FixedValue(first * width), FixedValue(end * width)};
  }

  void RefuseWrittenOverlaps() {
    std::map<std::string, std::vector<const LiftedWeight*>> by_file;
    for (const LiftedWeight& lifted : weights_) {
      if (lifted.is_read || lifted.ref->storage().was_written())
        by_file[lifted.weight->file].push_back(&lifted);
    }
    for (const LiftedWeight& written : weights_) {
      if (!written.ref->storage().was_written()) continue;
      const auto [first, end] = ExtentOf(written.weight->meta);
      for (const LiftedWeight* other : by_file[written.weight->file]) {
        const auto [other_first, other_end] = ExtentOf(other->weight->meta);
        if (other == &written || std::max(first, other_first) >= std::min(end, other_end)) continue;
        throw Failure(
            Error::kUnsupportedModel,
            Text("the model writes to '", written.names[0],
                 "', which shares memory with another buffer, '", other->names[0], "'"),
            "torch.export records them as unrelated tensors",
            "keep one buffer and take the view in forward, or pass the model to tallow.compile");
      }
    }
  }

  void AddUpdate(const TensorRef& ref, size_t input) {
    if (!ref.storage().was_written()) return;
    const Expr contents = builder_(ref.storage().current);
    const bool is_pairs = contents.type() != method_.graph.inputs[input]->type;
    method_.graph.outputs.push_back((is_pairs ? ComplexToPairs(contents) : contents).value());
    method_.updated_inputs.push_back(input);
  }

  const ExportedProgram& program_;
  Refusals& refusals_;
  Method method_;
  Symbols symbols_;
  Builder builder_;
  Scope scope_;
  const TensorMeta counter_meta_ = {};
  std::vector<Leaf> input_leaves_;
  std::vector<std::shared_ptr<TensorRef>> user_inputs_;
  std::vector<LiftedWeight> weights_;
  std::map<std::string, size_t> weight_indices_;
  std::unordered_map<std::string, std::shared_ptr<TensorRef>> weight_refs_;
};

using Importers = std::vector<std::unique_ptr<MethodImporter>>;

}  // namespace

void ImportPrograms(const std::vector<ExportedProgram>& programs, const ImportOptions& options,
                    Module& module) {
  Refusals refusals;
  Importers importers;
  for (const ExportedProgram& program : programs) {
    importers.push_back(std::make_unique<MethodImporter>(program, module, refusals));
    importers.back()->Run();
  }
  refusals.ThrowAll();
  for (const auto& importer : importers) {
    if (options.state_as_inputs) importer->MakeWrittenWeightsInputs();
  }
  std::vector<MethodWeights> weights;
  for (const auto& importer : importers) {
    weights.push_back(
        {importer->weights(), [&own = *importer](const LiftedWeight& weight, size_t state) {
           own.MakeState(weight, state);
         }});
  }
  ShareState(weights, options.replaceable, module);
  if (!module.states.empty()) module.identity = IdentityOf(programs, weights, module);
  for (const auto& importer : importers) {
    module.methods.push_back(importer->TakeMethod());
  }
}

}  // namespace tallow::compiler
