#include "compiler/emit/report.h"

#include <map>

#include "compiler/ir/failure.h"
#include "kernels/portable/fused_layers.h"
#include "kernels/portable/quantization.h"
#include "nlohmann/json.hpp"
#include "runtime/executor/flatbuffer.h"
#include "runtime/platform/heap.h"

namespace tallow::compiler {
namespace {

using Json = nlohmann::ordered_json;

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

// Null if it depends on the inputs, or is no size that a tensor could have.
std::optional<int64_t> FixedSize(const schema::Method& method, uint32_t id) {
  const schema::Size& size = *method.sizes()->Get(id);
  const uint64_t value = uint64_t{size.right()} << 32 | size.left();
  if (size.op() != schema::SizeOp::Constant || value > kMaxTensorBytes) return std::nullopt;
  return value;
}

// What the packed weights of Winograd's algorithm take beyond the plain ones.
uint64_t WinogradBytes(const schema::Program& root) {
  std::map<std::pair<uint64_t, int64_t>, uint64_t> packed;  // by place and tile
  for (const schema::Method* method : *root.methods()) {
    for (const schema::Instruction* instruction : *method->instructions()) {
      if (instruction->kind() != schema::InstructionKind::Kernel) continue;
      const std::string name = root.operators()->Get(instruction->target())->str();
      const bool is_integer = name == ops::kQuantizedConvolution.name;
      if (!is_integer && name != ops::kFusedConvolution.name) continue;
      const Span<const uint32_t> ints = View(instruction->ints());
      const Span<const uint32_t> inputs = View(instruction->inputs());
      const size_t from_end = is_integer ? ops::QuantizedLayer::kOwnInts : 1;
      if (ints.size() < from_end || inputs.size() < 2) continue;
      const int64_t tile = FixedSize(*method, ints[ints.size() - from_end]).value_or(0);
      if (tile != 2 && tile != 4) continue;
      const schema::Value& value = *method->values()->Get(inputs[1]);
      const schema::Buffer& weight = *method->buffers()->Get(value.buffer());
      const int64_t kernels = FixedSize(*method, weight.bytes()).value_or(0) / 9 /
                              ElementBytes(static_cast<DType>(value.type()));
      // Int8 weights are transformed into int16.
      packed[{weight.location(), tile}] =
          kernels *
          (is_integer ? 2 * ops::WinogradPoints(tile) - 9 : 4 * (ops::WinogradPoints(tile) - 9));
    }
  }
  uint64_t total = 0;
  for (const auto& [key, bytes] : packed) total += bytes;
  return total;
}

// The most bytes that the arena's tensors need at one time, if all sizes are fixed.
Json PeakLiveBytes(const schema::Method& method) {
  std::map<uint64_t, uint64_t> changes;
  for (const schema::Buffer* buffer : *method.buffers()) {
    if (buffer->kind() != schema::BufferKind::Arena) continue;
    const std::optional<int64_t> bytes = FixedSize(method, buffer->bytes());
    if (!bytes) return {};
    changes[buffer->first_use()] += *bytes;
    changes[buffer->last_use() + uint64_t{1}] -= *bytes;
  }
  uint64_t live = 0;
  uint64_t peak = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, live += change);
  return peak;
}

void AddOrigin(const schema::Debug& debug, uint32_t handle, Json& entry) {
  const schema::Origin& origin = *debug.origins()->Get(handle);
  entry["aten"] = origin.operator_name()->str();
  entry["module"] = origin.module_path()->str();
  entry["source"] = origin.source()->str();
}

Json DescribeInstruction(const ProgramFile& program, uint32_t method, uint32_t index) {
  const schema::Program& root = program.root();
  const schema::Instruction& instruction = *root.methods()->Get(method)->instructions()->Get(index);
  const uint32_t target = instruction.target();
  if (instruction.kind() == schema::InstructionKind::Jump) {
    return {{"kind", "jump"}, {"target", target}};
  }
  const schema::Debug* debug = program.debug();
  const schema::InstructionDebug* details =
      debug != nullptr ? debug->methods()->Get(method)->instructions()->Get(index) : nullptr;
  if (instruction.kind() == schema::InstructionKind::Kernel) {
    Json entry = {{"kind", "kernel"}, {"operator", root.operators()->Get(target)->str()}};
    if (details == nullptr) return entry;
    if (details->handles()->size() > 0) AddOrigin(*debug, details->handles()->Get(0), entry);
    entry["reason"] = flatbuffers::GetString(details->reason());
    return entry;
  }
  const uint32_t backend = root.blobs()->Get(target)->backend();
  Json entry = {{"kind", "delegate"}, {"backend", root.backends()->Get(backend)->str()}};
  if (details == nullptr || details->operators() == nullptr) return entry;
  entry["nodes"] = Json::array();
  for (uint32_t i = 0; i < std::min(details->operators()->size(), details->handles()->size());
       ++i) {
    Json node = {{"operator", details->operators()->Get(i)->str()}};
    AddOrigin(*debug, details->handles()->Get(i), node);
    entry["nodes"].push_back(node);
  }
  return entry;
}

Json DescribeMethod(const ProgramFile& program, uint32_t index) {
  const schema::Method& method = *program.root().methods()->Get(index);
  Json outputs = Json::array();
  for (const schema::Output* output : *method.outputs()) {
    outputs.push_back(DescribeTensor(*output, *method.values()->Get(output->value())));
  }
  Json instructions = Json::array();
  for (uint32_t i = 0; i < method.instructions()->size(); ++i) {
    instructions.push_back(DescribeInstruction(program, index, i));
  }
  const int64_t arena = method.fixed_arena_bytes();
  return {{"name", method.name()->str()},
          {"inputs", DescribeInputs(method)},
          {"outputs", outputs},
          {"max_arena_bytes", arena < 0 ? Json() : Json(arena)},
          {"peak_live_bytes", PeakLiveBytes(method)},
          {"instructions", instructions}};
}

}  // namespace

void OpenModel(Bytes model, bool checks_weights, ProgramFile& file) {
  ThrowIfFails([&](Diagnostic& diagnostic) {
    TALLOW_TRY(file.Open(model, Heap(), diagnostic));
    return checks_weights ? CheckEveryByte(model, file.container(), diagnostic) : Status();
  });
}

std::string Report(Bytes model, bool checks_weights) {
  ProgramFile program;
  OpenModel(model, checks_weights, program);
  const Bytes* sections = program.container().sections;
  Json report = {{"format_version", program.container().format_version},
                 {"bytes",
                  {{"file", model.size()},
                   {"program", sections[schema::kProgramSection].size()},
                   {"constants", sections[schema::kWideConstantSection].size() +
                                     sections[schema::kWeightSection].size()},
                   {"debug", sections[schema::kDebugSection].size()},
                   {"winograd_extra", WinogradBytes(program.root())}}},
                 {"patterns", Json::object()},
                 {"state", Json::array()},
                 {"methods", Json::array()}};
  if (program.debug() != nullptr && program.debug()->patterns() != nullptr) {
    for (const schema::Pattern* pattern : *program.debug()->patterns())
      report["patterns"][pattern->name()->str()] = pattern->matches();
  }
  for (const schema::State* state : *program.root().states()) {
    report["state"].push_back({{"name", state->name()->str()}, {"bytes", state->bytes()}});
  }
  for (uint32_t i = 0; i < program.root().methods()->size(); ++i) {
    report["methods"].push_back(DescribeMethod(program, i));
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tallow::compiler
