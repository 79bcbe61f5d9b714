#include "compiler/frontends/pt2/node_importer.h"

#include "compiler/frontends/pt2/origins.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::compiler {
namespace {

// Counts the tensors among the arguments, and how many of them are complex.
struct Census {
  void Add(const Argument& argument, const Scope& scope) {
    for (const Argument& item : argument.items) Add(item, scope);
    if (argument.kind != Argument::kTensor) return;
    const TensorMeta& meta = scope.Meta(argument);
    complex += meta.is_complex() ? 1 : 0;
    real += !meta.is_complex() && IsFloat(meta.type()) ? 1 : 0;
  }

  int complex = 0;
  int real = 0;
};

[[noreturn]] void RefuseOperator(const std::string& target, bool has_complex) {
  if (StartsWithAny(target, {"aten.rand", "aten.bernoulli", "aten.multinomial", "aten.normal",
                             "aten.uniform"})) {
    throw Failure(Error::kUnsupportedModel, "it draws random numbers",
                  "the compiler reads only rand, randn and randperm directly",
                  "compile with tallow.compile in Python, or pass the numbers in as an input");
  }
  if (target.find("c10d") < target.find('.')) {
    throw Failure(
        Error::kUnsupportedModel, "it is a collective operator",
        "a Tallow program runs within one process",
        "use torch.compile(model, backend=\"tallow\"), which leaves collectives to PyTorch");
  }
  throw Failure(
      Error::kUnsupportedModel,
      has_complex ? "Tallow lacks this operator for complex numbers" : "Tallow lacks this operator",
      target.rfind("aten.", 0) == 0 ? "it is not among those that the compiler reads directly"
                                    : "it is a custom or higher-order operator",
      "compile with tallow.compile in Python, which decomposes all that PyTorch can; if "
      "that fails too, use other operators or supply this one in a plugin");
}

void NoteIfPyTorchMayView(AtenCall& call, Effect effect, TensorRef& copy) {
  const bool conjugates = call.name() == "conj" || call.name() == "_conj";
  if (!conjugates && (effect != Effect::kMayView || call.flag("copy"))) return;
  TensorRef& source = *call.scope().Ref(call.get(call.argument_name(0)));
  const TensorMeta& from = source.meta();
  const TensorMeta& to = copy.meta();
  if (from.type_code != to.type_code || from.device != to.device) return;
  const bool reshapes = call.name_has("reshape") || call.name() == "flatten";
  copy.MayAlias(source, [&from, &to, &symbols = call.scope().symbols, conjugates, reshapes] {
    return conjugates ? 0
           : reshapes ? ReshapeCopies(from, to, symbols)
                      : LayoutsDiffer(from, to, symbols);
  });
}

}  // namespace

void NodeImporter::Run() {
  for (const ExportedNode& node : scope_.graph.nodes) {
    std::vector<Origin>& origins = builder_.module().origins;
    origins.push_back(OriginOf(node));
    builder_.set_debug_handle(origins.size() - 1);
    try {
      Import(node, std::string(origins.back().operator_name));
      continue;
    } catch (const MissingOperand& failure) {
      if (refusals_.empty()) refusals_.Add(CulpritOf(node), failure);
    } catch (const Failure& failure) {
      if (failure.error() == Error::kUnsupportedModel) {
        refusals_.Add(CulpritOf(node), failure);
      } else {
        refusals_.Add(CulpritOf(node),
                      Failure::Usual(Error::kUnsupportedModel, failure.headline()));
      }
    } catch (const std::logic_error&) {
      refusals_.Add(CulpritOf(node),
                    Failure::Usual(Error::kUnsupportedModel, "this form of it is not supported"));
    }
    StandInForResults(node);
  }
}

// Lets the nodes after a refused one be checked too.
void NodeImporter::StandInForResults(const ExportedNode& node) {
  const AtenCall call(node, scope_, "");
  for (size_t i = 0; i < call.results().size(); ++i) {
    const Argument& result = *call.results()[i];
    if (result.kind != Argument::kTensor) continue;
    try {
      scope_.Define(result, builder_.module().NewValue(call.type(i), call.shape(i)));
    } catch (const Failure&) {
      scope_.tensors.erase(result.text);
    }
  }
}

void NodeImporter::Import(const ExportedNode& node, const std::string& target) {
  AtenCall call(node, scope_, target);
  if (ImportControlFlow(node, target) || ImportScalarNode(node, target)) return;
  // Some models draw a number that only training would read.
  if (StartsWithAny(target, {"aten.rand"}) && !call.has("out") && !call.is_read(0) &&
      !FindLowering(target, false).in_place)
    return;
  if (!ImportCustomOperator(node, target)) ImportOperator(node, target);
}

bool NodeImporter::ImportCustomOperator(const ExportedNode& node, const std::string& target) {
  const Span<const Operator* const> known = builder_.module().custom_operators;
  const auto* op = std::find_if(known.begin(), known.end(), [&](const Operator* candidate) {
    return target == candidate->name || target == Text(candidate->name, ".default");
  });
  if (op == known.end()) return false;
  List<Expr> inputs;
  Attributes attributes;
  for (const Argument* argument : node.SpreadInputs()) {
    if (argument->kind == Argument::kTensor) {
      inputs.push_back(scope_.Ref(*argument)->Read(builder_));
    } else if (argument->kind != Argument::kNone) {
      const Number number = scope_.Evaluate(*argument);
      if (number.is_float) attributes.floats.push_back(DoubleOf(FixedValue(number.value)));
      if (!number.is_float) attributes.ints.push_back(number.value);
    }
  }
  const std::vector<TensorType> types = ResultTypes(node);
  if (types.empty()) Unsupported("a custom operator must return its results, and change no input");
  DefineResults(node, builder_.EmitAll(**op, inputs, types, attributes));
  return true;
}

void NodeImporter::ImportOperator(const ExportedNode& node, const std::string& target) {
  if (FindLowering(target, false).lowering == nullptr &&
      FindLowering(target, true).lowering == nullptr) {
    RefuseOperator(target, false);
  }
  Census census;
  for (const auto& [name, argument] : node.inputs) census.Add(argument, scope_);
  for (const Argument& output : node.outputs) census.Add(output, scope_);
  const Match match = FindLowering(target, census.complex > 0);
  if (match.lowering == nullptr) RefuseOperator(target, census.complex > 0);
  const bool is_for_complex = std::string(match.lowering->names).rfind("complex:", 0) == 0;
  if (census.complex > 0 && census.real > 0 && !is_for_complex) RefuseOperator(target, true);

  AtenCall call(node, scope_, match.name);
  Results results = match.lowering->lower(call);
  call.ignore({"out"});
  if (const std::vector<std::string> unread = call.Unread(); !unread.empty()) {
    Unsupported(Text("its argument '", Join(unread, "', '"), "' is not supported"));
  }
  results.resize(call.results().size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i]) {
      Define(node, call, match, i, Conform(results[i], scope_.Meta(*call.results()[i])));
    } else if (call.is_read(i)) {
      Unsupported(Text("its result number ", i, " is not supported"));
    }
  }
}

// PyTorch's record of each result is an independent check on the lowering.
Expr NodeImporter::Conform(Expr value, const TensorMeta& meta) {
  Symbols& symbols = scope_.symbols;
  const size_t rank = std::min(meta.sizes.size(), value.shape().size());
  for (size_t i = 0; i < rank; ++i) {
    if (const auto name = symbols.Undefined(meta.sizes[i]))
      symbols.Define(*name, {value.shape()[i]});
  }
  const Dims shape = symbols.Shape(meta.sizes);
  bool agrees = shape.size() == value.shape().size();
  for (size_t i = 0; i < rank; ++i) {
    const SymInt& own = value.shape()[i];
    agrees &= own.hint() == shape[i].hint() || own.depends_on_data() || shape[i].depends_on_data();
    builder_.Guard(IsEqual(own, shape[i]), Text(own, " == ", shape[i]));
  }
  if (!agrees) {
    Unsupported(Text("Tallow would give the shape [", Join(value.shape()), "], and PyTorch gives [",
                     Join(shape), "]"));
  }
  return Cast(Reshape(value, shape), meta.type());
}

void NodeImporter::Define(const ExportedNode& node, AtenCall& call, const Match& match,
                          size_t index, Expr value) {
  const Argument& result = *call.results()[index];
  const TensorMeta& meta = scope_.Meta(result);
  const Effect effect = match.copies ? Effect::kMoves : match.lowering->effect;
  std::shared_ptr<TensorRef> ref;
  if (call.has("out") || (match.in_place && effect < Effect::kViews)) {
    ref = scope_.Ref(call.has("out") ? call.get("out") : node.inputs.at(0).second);
    if (ref->Read(builder_).shape() == value.shape()) {
      ref->Write(value);
    } else if (ref->is_alone()) {
      *ref = TensorRef(value.value(), meta);
    } else {
      Unsupported("it resizes an input, a buffer or a tensor that has views");
    }
  } else if (effect >= Effect::kViews) {
    const Argument& first = node.inputs.at(0).second;
    const std::shared_ptr<TensorRef>& source =
        scope_.Ref(first.kind == Argument::kList ? first.items.at(index) : first);
    if (effect == Effect::kViews ||
        (!call.flag("copy") && HaveSameLayout(source->meta(), meta, scope_.symbols))) {
      ref = std::make_shared<TensorRef>(value.value(), meta, *source);
    }
    // Operators such as unsqueeze_ change the tensor and not its memory.
    if (match.in_place && ref != nullptr) *source = *ref;
  }
  if (ref == nullptr) {
    ref = std::make_shared<TensorRef>(value.value(), meta);
    NoteIfPyTorchMayView(call, effect, *ref);
  }
  scope_.tensors[result.text] = ref;
}

}  // namespace tallow::compiler
