#include "api/report/report.h"

#include "api/report/instructions.h"
#include "api/report/memory.h"
#include "api/session.h"
#include "compiler/ir/failure.h"
#include "kernels/cpu/features.h"
#include "runtime/platform/heap.h"

namespace tallow::report {
namespace {

// Of an input or an output.
template <typename Port>
Json DescribeTensor(const Port& port, const schema::Value& value) {
  Json shape = Json::array();
  for (const flatbuffers::String* size : *port.size_names()) {
    const Json number = Json::parse(size->str(), nullptr, false);
    shape.push_back(number.is_number_integer() ? number : Json(size->str()));
  }
  Json entry = {{"name", port.name()->str()},
                {"type", TypeName(static_cast<DType>(value.type()))},
                {"shape", shape}};
  if (port.scale() != 0) entry.update({{"scale", port.scale()}, {"zero_point", port.zero_point()}});
  return entry;
}

Json DescribeInputs(const schema::Method& method) {
  Json inputs = Json::array();
  for (uint32_t i = 0; i < method.inputs()->size(); ++i) {
    const schema::Input& input = *method.inputs()->Get(i);
    Json entry = DescribeTensor(input, *method.values()->Get(i));
    entry["ranges"] = Json::array();
    for (const schema::Range* range : *input.ranges()) {
      entry["ranges"].push_back({{"min", range->min()},
                                 {"max", range->max() < 0 ? Json() : Json(range->max())},
                                 {"step", range->step()},
                                 {"example", range->example()}});
    }
    entry["mutated"] = input.mutated();
    inputs.push_back(entry);
  }
  return inputs;
}

// The most bytes that the arena's tensors need at one time, if all sizes are fixed.
Json PeakLiveBytes(const schema::Method& method) {
  int64_t peak = 0;
  for (const std::optional<int64_t> live : LiveBytes(method, FixedSizes(method))) {
    if (!live) return {};
    peak = std::max(peak, *live);
  }
  return peak;
}

Json HeaviestFirst(const std::map<std::string, uint64_t>& module_bytes) {
  std::vector<std::pair<std::string, uint64_t>> modules(module_bytes.begin(), module_bytes.end());
  std::stable_sort(modules.begin(), modules.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  Json entries = Json::array();
  for (const auto& [name, bytes] : modules) entries.push_back({{"module", name}, {"bytes", bytes}});
  return entries;
}

Json KeptInFloat(const schema::Debug* debug) {
  Json entries = Json::array();
  if (debug == nullptr) return entries;
  for (const schema::Origin* origin : *debug->origins()) {
    if (origin->why_float() == nullptr) continue;
    entries.push_back({{"module", origin->module_path()->str()},
                       {"operator", origin->operator_name()->str()},
                       {"source", origin->source()->str()},
                       {"reason", origin->why_float()->str()}});
  }
  return entries;
}

Json DescribeBody(const ProgramFile& program, const Body& body, Tally& tally) {
  Json features = Json::array();
  for (size_t bit = 0; bit < 32; ++bit) {
    if ((body.cpu_features >> bit & 1) != 0)
      features.push_back(bit < std::size(kCpuFeatureNames) ? kCpuFeatureNames[bit] : "unknown");
  }
  const int64_t arena = body.code->fixed_arena_bytes();
  return {{"name", body.name},
          {"cpu_features", features},
          {"max_arena_bytes", arena < 0 ? Json() : Json(arena)},
          {"peak_live_bytes", PeakLiveBytes(*body.code)},
          {"instructions", DescribeInstructions(program, body.id, tally)}};
}

// The one that this machine would take, if it has all delegates.
Body PreferredBody(const ProgramFile& program, uint32_t method) {
  Body preferred = program.body(method);
  program.OfferBodies(method, simd::Cpu(), RequestedBody(), [&](const Body& body) {
    preferred = body;
    return true;
  });
  return preferred;
}

// The first tally is of the preferred bodies.
Json DescribeMethod(const ProgramFile& program, uint32_t index, Tally& tally, Tally& others) {
  const schema::Method& method = *program.root().methods()->Get(index);
  Json outputs = Json::array();
  for (const schema::Output* output : *method.outputs()) {
    outputs.push_back(DescribeTensor(*output, *method.values()->Get(output->value())));
  }
  const Body preferred = PreferredBody(program, index);
  Json entry = {{"name", method.name()->str()},
                {"inputs", DescribeInputs(method)},
                {"outputs", outputs},
                {"body", preferred.name}};
  Json bodies = Json::array();
  program.OfferBodies(index, [&](const Body& body) {
    others.constants.clear();
    bodies.push_back(DescribeBody(program, body, body.id == preferred.id ? tally : others));
    for (const char* key : {"max_arena_bytes", "peak_live_bytes", "instructions"}) {
      if (body.id == preferred.id) entry[key] = bodies.back()[key];
    }
    return false;
  });
  entry["bodies"] = std::move(bodies);
  return entry;
}

}  // namespace

void OpenModel(Bytes model, bool checks_weights, ProgramFile& file) {
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    TALLOW_TRY(file.Open(model, Heap(), diagnostic));
    return checks_weights ? CheckEveryByte(model, file.container(), diagnostic) : Status();
  });
}

Json Describe(Bytes model, bool checks_weights) {
  ProgramFile program;
  OpenModel(model, checks_weights, program);
  std::vector<const schema::Method*> preferred;
  for (uint32_t i = 0; i < program.root().methods()->size(); ++i)
    preferred.push_back(PreferredBody(program, i).code);
  const Bytes* sections = program.container().sections;
  const WinogradUse winograd = FindWinogradUse(program.root(), preferred);
  Json report = {{"format_version", program.container().format_version},
                 {"bytes",
                  {{"file", model.size()},
                   {"program", sections[schema::kProgramSection].size()},
                   {"constants", sections[schema::kWideConstantSection].size() +
                                     sections[schema::kWeightSection].size()},
                   {"debug", sections[schema::kDebugSection].size()},
                   {"winograd_extra", winograd.extra_bytes}}},
                 {"winograd_layers", winograd.layers},
                 {"weights", Json::array()},
                 {"patterns", Json::object()},
                 {"kept_in_float", KeptInFloat(program.debug())},
                 {"metadata_bytes", Json::object()},
                 {"state", Json::array()},
                 {"methods", Json::array()}};
  if (program.debug() != nullptr && program.debug()->patterns() != nullptr) {
    for (const schema::Pattern* pattern : *program.debug()->patterns())
      report["patterns"][pattern->name()->str()] = pattern->matches();
  }
  for (const schema::State* state : *program.root().states()) {
    report["state"].push_back({{"name", state->name()->str()}, {"bytes", state->bytes()}});
  }
  if (program.root().metadata() != nullptr) {
    for (const schema::Asset* asset : *program.root().metadata())
      report["metadata_bytes"][asset->name()->str()] = asset->text()->size();
  }
  Tally tally;
  Tally others;
  for (uint32_t i = 0; i < program.root().methods()->size(); ++i) {
    report["methods"].push_back(DescribeMethod(program, i, tally, others));
  }
  report["weights"] = HeaviestFirst(tally.module_bytes);
  return report;
}

}  // namespace tallow::report
