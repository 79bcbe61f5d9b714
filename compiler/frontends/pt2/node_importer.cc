#include "compiler/frontends/pt2/node_importer.h"

#include "compiler/frontends/pt2/origins.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::compiler {
namespace {

// Counts the tensors and numbers among some arguments by kind.
struct Census {
  void Add(const Argument& argument, const AtenCall& call) {
    for (const Argument& item : argument.items) Add(item, call);
    if (call.is_complex(argument)) {
      ++(argument.kind == Argument::kTensor ? complex : complex_numbers);
    } else if (argument.kind == Argument::kTensor) {
      ++(IsFloat(call.scope().Meta(argument).type()) ? real : whole);
    }
  }

  int complex = 0;
  int complex_numbers = 0;
  int real = 0;
  int whole = 0;
};

[[noreturn]] void RefuseOperator(const std::string& target, bool has_complex) {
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
      Text(kAdviceToDecompose, "use other operators, or supply this one in a plugin"));
}

Results Lower(AtenCall& call, const std::string& target, const Match& match, const Census& census) {
  if (census.complex + census.complex_numbers == 0 || match.is_for_complex)
    return match.lowering->lower(call);
  // Whole numbers are indices, unless the operator could put them among the complex ones.
  const bool mixes = census.real + census.complex_numbers > 0 ||
                     (census.whole > 0 && ServesComplexByParts(match.name));
  if (match.lowering->effect >= Effect::kMoves && !mixes) return match.lowering->lower(call);
  const std::optional<Results> results = LowerByParts(call, *match.lowering);
  if (!results) RefuseOperator(target, true);
  return *results;
}

void NoteIfPyTorchMayView(AtenCall& call, Effect effect, TensorRef& copy) {
  const bool conjugates = call.name() == "conj" || call.name() == "_conj" || call.name() == "mH" ||
                          call.name() == "adjoint" || call.name() == "matrix_H";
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
  if (DrawsRandomNumbers(target) && !call.has("out") && !call.is_read(0) &&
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
  const AtenCall call(node, scope_, "");
  std::vector<TensorType> types;
  for (size_t i = 0; i < call.results().size(); ++i) {
    if (call.results()[i]->kind != Argument::kTensor)
      Unsupported("it gives a Python number; give a tensor instead");
    if (!call.has_shape(i)) Unsupported("the shape of its result depends on data");
    types.push_back({call.type(i), call.shape(i)});
  }
  if (types.empty()) Unsupported("a custom operator must return its results, and change no input");
  const List<Expr> results = builder_.EmitAll(**op, inputs, types, attributes);
  for (size_t i = 0; i < results.size(); ++i) scope_.Define(*call.results()[i], results[i].value());
  return true;
}

void NodeImporter::ImportOperator(const ExportedNode& node, const std::string& target) {
  if (FindLowering(target, false).lowering == nullptr &&
      FindLowering(target, true).lowering == nullptr) {
    RefuseOperator(target, false);
  }
  Census census;
  const AtenCall plain(node, scope_, "");
  for (const auto& [name, argument] : node.inputs) census.Add(argument, plain);
  for (const Argument& output : node.outputs) census.Add(output, plain);
  const Match match = FindLowering(target, census.complex + census.complex_numbers > 0);
  if (match.lowering == nullptr) RefuseOperator(target, false);

  AtenCall call(node, scope_, match.name);
  Results results = Lower(call, target, match, census);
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
