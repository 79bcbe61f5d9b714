#include "compiler/quantize/quantize.h"

#include <cmath>
#include <set>

#include "compiler/ir/failure.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/accuracy.h"
#include "compiler/quantize/hazards.h"
#include "compiler/quantize/integer_rules.h"
#include "compiler/quantize/placement.h"
#include "compiler/quantize/wide.h"
#include "runtime/platform/glob.h"

namespace tallow::compiler {
namespace {

bool Covers(const std::string& pattern, const std::string& path) {
  return pattern == path || MatchesGlob(pattern, path) || MatchesGlob(pattern + ".*", path);
}

[[noreturn]] void RefuseName(const std::string& pattern, const Module& module) {
  constexpr size_t kShown = 6;
  const std::string last = pattern.substr(pattern.rfind('.') + 1);
  std::set<std::string> near;
  std::set<std::string> any;
  for (const Origin& origin : module.origins) {
    if (origin.module_path.empty()) continue;
    if (any.size() < kShown) any.insert(origin.module_path);
    if (near.size() < kShown && origin.module_path.find(last) != std::string::npos)
      near.insert(origin.module_path);
  }
  throw Failure(Error::kBadCall, Text("there is no module '", pattern, "' to leave unquantized"),
                "the model's modules have names such as: " + Join(near.empty() ? any : near),
                "use a name from model.named_modules(), or a pattern such as '*.lm_head'");
}

bool HasOperator(const Module& module, const Operator& op) {
  bool found = false;
  ForEachNode(module, [&](const Node& node) { found |= node.op == &op; });
  return found;
}

bool HasRounding(const Module& module) {
  return HasOperator(module, ops::kDequantize) || HasOperator(module, ops::kRoundToRange);
}

Activations CalibrateAndCheck(Module& module, const Quantization& quantization,
                              bool has_plain_sums) {
  if (HasRounding(module)) {
    throw Failure(Error::kBadCall, "the model is quantized already",
                  "it has operators that dequantize", "compile it without a mode");
  }
  const std::vector<Sample> samples = ReadSamples(module, quantization.calibration);
  ValueSet rounded;
  // Once some operators stay in float, any value beside the others may have to be rounded.
  ValueSet watched;
  bool has_residuals = false;
  for (const Method& method : module.methods) {
    const Placement placement(module, method, quantization);
    const std::vector<const Value*> values =
        Placement(module, method, quantization, !has_plain_sums).values();
    has_residuals |= values.size() != placement.values().size();
    rounded.insert(values.begin(), values.end());
    watched.insert(method.graph.inputs.begin(), method.graph.inputs.end());
    for (const Node* node : method.graph.nodes) {
      if (IsRecurrent(*node)) watched.insert(node->inputs.begin(), node->inputs.end());
      if (!placement.IsInteger(*node)) continue;
      watched.insert(node->inputs.begin(), node->inputs.end());
      watched.insert(node->output());
    }
  }
  watched.insert(rounded.begin(), rounded.end());
  Activations activations = Calibrate(module, samples, watched, rounded);
  SpareFragileActivations(module, quantization, activations);
  ChooseWideNodes(module, quantization, activations);
  CheckAccuracy(module, quantization, samples, activations, true);
  if (has_residuals) CheckAccuracy(module, quantization, samples, activations, false);
  return activations;
}

[[noreturn]] void RefuseInt8Io(const std::string& what) {
  throw Failure(
      Error::kUnsupportedModel, what + " cannot be int8",
      "the model does not quantize it, uses it as floats too, or it did not vary in calibration",
      "quantize with the mode int8, or leave out int8_io");
}

void ExposeInt8Inputs(Method& method) {
  Graph& graph = method.graph;
  for (size_t i = 0; i < method.input_ranges.size(); ++i) {
    Value* input = graph.inputs[i];
    if (input->type != DType::kFloat32) continue;
    const auto reader = std::find_if(graph.nodes.begin(), graph.nodes.end(), [&](const Node* node) {
      return node->op == &ops::kQuantize && node->inputs[0] == input;
    });
    const bool is_updated =
        std::count(method.updated_inputs.begin(), method.updated_inputs.end(), i) != 0;
    if (reader == graph.nodes.end() || input->uses > 1 || is_updated)
      RefuseInt8Io(Text("the input '", input->name, "'"));
    Value* replacement = graph.inputs[i] = (*reader)->output();
    replacement->producer = nullptr;
    replacement->name = input->name;
    method.input_scales[i] = Scale::Of(**reader);
    graph.nodes.erase(reader);
  }
}

void ExposeInt8Outputs(Method& method) {
  for (size_t i = 0; i < method.output_names.size(); ++i) {
    Value*& output = method.graph.outputs[i];
    if (output->type != DType::kFloat32) continue;
    const Node* dequantize = MadeBy(output, ops::kDequantize);
    if (dequantize == nullptr) RefuseInt8Io(Text("output ", i));
    method.output_scales[i] = Scale::Of(*dequantize);
    output = dequantize->inputs[0];
  }
}

}  // namespace

void PrepareQuantization(Module& module, const Quantization& quantization) {
  const bool is_static = quantization.precision == Precision::kInt8;
  if (is_static && quantization.calibration.empty()) {
    throw Failure(
        Error::kBadCall,
        Text("the mode ", quantization.is_wide ? "int16" : "int8", " needs calibration data"),
        "it fixes the scale of each activation from examples",
        "give some dozens of real inputs as calibration, or use int8-dynamic");
  }
  if (!is_static && !quantization.calibration.empty()) {
    throw Failure(Error::kBadCall, "the calibration data would not be used",
                  "only the modes int8 and int16 are calibrated",
                  "quantize with int8, or leave the data out");
  }
  if (!(std::fabs(quantization.min_cosine) <= 1)) {
    throw Failure(Error::kBadCall, Text("min_cosine cannot be ", quantization.min_cosine),
                  "a cosine lies from -1 to 1", "give such a number, or leave it out");
  }
  for (const std::string& pattern : quantization.skipped) {
    bool is_found = false;
    for (Origin& origin : module.origins) {
      if (Covers(pattern, origin.module_path)) is_found = origin.keeps_precision = true;
    }
    if (!is_found) RefuseName(pattern, module);
  }
}

Activations ChooseScales(Module& module, const Quantization& quantization, bool has_plain_sums) {
  if (quantization.precision != Precision::kInt8) return {};
  return CalibrateAndCheck(module, quantization, has_plain_sums);
}

void QuantizeActivations(Module& module, const Quantization& quantization,
                         const Activations& activations, bool fuses_residuals) {
  if (quantization.precision == Precision::kInt8) {
    RoundActivations(module, quantization, activations, fuses_residuals);
  } else if (HasRounding(module)) {
    RunRules(module, "integers", {IntegerRules(false, fuses_residuals)});
  }
  if (quantization.is_for_firmware && RoundStates(module))
    RunRules(module, "integer state", {IntegerRules(false, fuses_residuals), WideRules()});
  for (Method& method : module.methods) {
    if (!quantization.int8_io) break;
    ExposeInt8Inputs(method);
    ExposeInt8Outputs(method);
    RemoveDeadCode(method.graph);
  }
}

}  // namespace tallow::compiler
