#include "api/report/instructions.h"

#include "api/report/memory.h"
#include "delegates/vulkan/lowering/operators.h"
#include "delegates/xnnpack/backend/backend.h"
#include "delegates/xnnpack/backend/node_table.h"
#include "delegates/xnnpack/backend/verify_blob.h"
#include "runtime/core/checked.h"
#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/gpu.h"
#include "runtime/platform/heap.h"

namespace tallow::report {
namespace {

using schema::BufferKind;

// Any number of operators may share a name, so a small file could make a huge report.
std::string Clipped(const flatbuffers::String* name) {
  constexpr size_t kLongest = 1000;
  return std::string(flatbuffers::GetStringView(name).substr(0, kLongest));
}

class WeightSection final : public Weights {
 public:
  explicit WeightSection(Bytes bytes) : bytes_(bytes) {}
  const void* Find(uint64_t offset, uint64_t bytes) const override {
    return FitsWithin(offset, bytes, bytes_.size()) ? bytes_.data() + offset : nullptr;
  }

 private:
  Bytes bytes_;
};

// What flows into an operator, and out of it.
struct Flow {
  std::set<int64_t> reads;
  uint64_t weight_bytes = 0;
  Json shape;
};

class Walk {
 public:
  Walk(const ProgramFile& program, uint32_t body, Tally& tally)
      : program_(program),
        method_(*program.body(body).code),
        debug_(program.debug_of(body)),
        tally_(tally),
        sizes_(ExampleSizes(method_)),
        writers_(method_.buffers()->size(), kNobody) {}

  Json Run() {
    const Sizes live = LiveBytes(method_, sizes_);
    Json entries = Json::array();
    for (uint32_t i = 0; i < live.size(); ++i) {
      details_ = debug_ != nullptr ? debug_->instructions()->Get(i) : nullptr;
      Json entry = Describe(*method_.instructions()->Get(i));
      entry["live_bytes"] = OrNull(live[i]);
      entries.push_back(std::move(entry));
    }
    return entries;
  }

 private:
  static constexpr int64_t kNobody = -1;

  static Json OrNull(std::optional<int64_t> number) { return number ? Json(*number) : Json(); }

  Json Describe(const schema::Instruction& instruction) {
    const schema::Program& root = program_.root();
    const uint32_t target = instruction.target();
    if (instruction.kind() == schema::InstructionKind::Jump)
      return {{"kind", "jump"}, {"target", target}};
    if (instruction.kind() == schema::InstructionKind::Enter)
      return {{"kind", "jump"}, {"target", method_.stages()->Get(target - 1)->instructions_end()}};
    if (instruction.kind() == schema::InstructionKind::Kernel) {
      Json entry = {{"kind", "kernel"}, {"operator", Clipped(root.operators()->Get(target))}};
      Complete(entry, 0, FlowOf(instruction));
      if (details_ != nullptr) entry["reason"] = Clipped(details_->reason());
      return MarkOutputs(instruction, std::move(entry));
    }
    const schema::Blob& blob = *root.blobs()->Get(target);
    Json entry = {{"kind", "delegate"}, {"backend", Clipped(root.backends()->Get(blob.backend()))}};
    const bool is_new = tally_.blobs.insert(target).second;
    const bool is_vulkan = entry["backend"] == kGpuName;
    if (is_new && (is_vulkan || entry["backend"] == xnnpack::kBackend.name)) {
      if (const schema::xnnpack::Graph* graph =
              ReadableGraph(instruction, View(blob.data()), is_vulkan)) {
        entry["nodes"] = NodesOf(instruction, *graph, is_vulkan);
        return entry;
      }
    }
    entry["nodes"] = OpaqueNodes(instruction, is_new ? blob.data()->size() : 0);
    return MarkOutputs(instruction, std::move(entry));
  }

  const schema::xnnpack::Graph* ReadableGraph(const schema::Instruction& instruction, Bytes blob,
                                              bool is_vulkan) const {
    const WeightSection weights(program_.container().sections[schema::kWeightSection]);
    const auto verify = is_vulkan ? vulkan::VerifyBlob : xnnpack::VerifyBlob;
    if (Diagnostic ignored; !verify(blob, weights, Heap(), ignored).ok()) return nullptr;
    const auto* graph = schema::xnnpack::GetGraph(blob.data());
    const bool fits = graph->input_count() == View(instruction.inputs()).size() &&
                      graph->output_count() == View(instruction.outputs()).size() &&
                      graph->size_count() == View(instruction.ints()).size();
    return fits ? graph : nullptr;
  }

  Json NodesOf(const schema::Instruction& instruction, const schema::xnnpack::Graph& graph,
               bool is_vulkan) {
    std::vector<int64_t> writers(graph.values()->size(), kNobody);
    for (uint32_t i = 0; i < graph.input_count(); ++i)
      writers[i] = WriterOf(instruction.inputs()->Get(i));
    Json nodes = Json::array();
    for (const schema::xnnpack::Node* node : *graph.nodes()) {
      Flow flow = {{}, 0, Json::array()};
      for (const uint32_t input : *node->inputs()) {
        flow.reads.insert(writers[input]);
        const uint32_t index = graph.values()->Get(input)->constant();
        if (index == 0) continue;
        const schema::xnnpack::Constant& constant = *graph.constants()->Get(index);
        if (IsFirstReader(BufferKind::Weight, constant.offset()))
          flow.weight_bytes += constant.bytes();
      }
      for (const uint32_t size : *graph.values()->Get(node->output())->shape())
        flow.shape.push_back(OrNull(sizes_[instruction.ints()->Get(size)]));
      writers[node->output()] = next_id_;
      const Operator* op =
          is_vulkan ? vulkan::OperatorOf(node->op()) : xnnpack::KindOf(node->op()).op;
      Json entry = {{"operator", op->name}};
      Complete(entry, nodes.size(), std::move(flow));
      nodes.push_back(std::move(entry));
    }
    for (uint32_t i = 0; i < graph.output_count(); ++i)
      WriterOf(instruction.outputs()->Get(i)) = writers[graph.input_count() + i];
    return nodes;
  }

  // Only its maker can read a plugin's blob. So its nodes form a row, and the first has the bytes.
  Json OpaqueNodes(const schema::Instruction& instruction, uint64_t blob_bytes) {
    const auto* names = details_ != nullptr ? details_->operators() : nullptr;
    const uint32_t count = names != nullptr ? names->size() : 0;
    Flow flow = FlowOf(instruction);
    flow.weight_bytes += blob_bytes;
    Json last_shape = std::exchange(flow.shape, {});
    Json nodes = Json::array();
    for (uint32_t i = 0; i == 0 || i < count; ++i) {
      Json entry = {{"operator", i < count ? Clipped(names->Get(i)) : "delegate"}};
      Complete(entry, i, i == 0 ? flow : Flow{{next_id_ - 1}, 0, {}});
      nodes.push_back(std::move(entry));
    }
    nodes.back()["shape"] = std::move(last_shape);
    return nodes;
  }

  Flow FlowOf(const schema::Instruction& instruction) {
    Flow flow;
    for (const uint32_t input : View(instruction.inputs())) {
      flow.reads.insert(WriterOf(input));
      const schema::Buffer& buffer =
          *method_.buffers()->Get(method_.values()->Get(input)->buffer());
      if (buffer.kind() >= BufferKind::Weight && IsFirstReader(buffer.kind(), buffer.location()))
        flow.weight_bytes += sizes_[buffer.bytes()].value_or(0);
    }
    if (View(instruction.outputs()).empty()) return flow;
    flow.shape = Json::array();
    for (const uint32_t size : *method_.values()->Get(instruction.outputs()->Get(0))->shape())
      flow.shape.push_back(OrNull(sizes_[size]));
    return flow;
  }

  void Complete(Json& entry, size_t node, Flow flow) {
    flow.reads.erase(kNobody);
    entry["id"] = next_id_++;
    entry["reads"] = flow.reads;
    entry["shape"] = std::move(flow.shape);
    entry["weight_bytes"] = flow.weight_bytes;
    if (details_ != nullptr && node < details_->handles()->size()) {
      const schema::Origin& origin =
          *program_.debug()->origins()->Get(details_->handles()->Get(node));
      entry["aten"] = Clipped(origin.operator_name());
      entry["module"] = Clipped(origin.module_path());
      entry["source"] = Clipped(origin.source());
    }
    if (flow.weight_bytes > 0) tally_.module_bytes[entry.value("module", "")] += flow.weight_bytes;
  }

  // As written by the latest operator.
  Json MarkOutputs(const schema::Instruction& instruction, Json entry) {
    for (const uint32_t output : View(instruction.outputs())) WriterOf(output) = next_id_ - 1;
    return entry;
  }

  int64_t& WriterOf(uint32_t value) { return writers_[method_.values()->Get(value)->buffer()]; }

  bool IsFirstReader(BufferKind kind, uint64_t location) {
    return tally_.constants.emplace(kind, location).second;
  }

  const ProgramFile& program_;
  const schema::Method& method_;
  const schema::MethodDebug* debug_;
  Tally& tally_;
  const Sizes sizes_;
  std::vector<int64_t> writers_;  // for each buffer
  const schema::InstructionDebug* details_ = nullptr;
  int64_t next_id_ = 0;
};

}  // namespace

Json DescribeInstructions(const ProgramFile& program, uint32_t body, Tally& tally) {
  return Walk(program, body, tally).Run();
}

}  // namespace tallow::report
