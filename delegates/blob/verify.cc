#include "delegates/blob/verify.h"

#include "runtime/executor/flatbuffer.h"

namespace tallow::blob {
namespace {

using format::Graph;

Status VerifyValues(const Graph& graph, const Dialect& dialect, const Weights& weights,
                    Diagnostic& diagnostic) {
  const uint64_t externals = uint64_t{graph.input_count()} + graph.output_count();
  TALLOW_VERIFY(externals <= graph.values()->size() && IsWideAligned(graph.constants()));
  for (uint32_t id = 0; id < graph.values()->size(); ++id) {
    const format::Value& value = *graph.values()->Get(id);
    TALLOW_VERIFY(value.type() < kTypeCount &&
                  ElementBytes(static_cast<DType>(value.type())) <= dialect.most_element_bytes);
    TALLOW_VERIFY(value.shape()->size() <= dialect.most_rank);
    TALLOW_VERIFY(AllBelow(View(value.shape()), graph.size_count()));
    if (value.constant() == 0) continue;
    TALLOW_VERIFY(id >= externals && value.constant() < graph.constants()->size());
    const format::Constant& constant = *graph.constants()->Get(value.constant());
    TALLOW_VERIFY(constant.offset() % sizeof(float) == 0);
    TALLOW_VERIFY(weights.Find(constant.offset(), constant.bytes()) != nullptr);
  }
  return {};
}

}  // namespace

Status Verify(Bytes blob, const Dialect& dialect, const Weights& weights, Allocator& allocator,
              Diagnostic& diagnostic) {
  const auto* graph = VerifiedRoot<Graph>(blob, dialect.identifier);
  TALLOW_VERIFY(graph != nullptr && graph->nodes()->size() > 0);
  TALLOW_TRY(VerifyValues(*graph, dialect, weights, diagnostic));
  uint64_t operands = 0;  // which shared vectors could make many more than the blob holds

  Array<bool> defined;
  TALLOW_TRY(defined.Reset(allocator, graph->values()->size(), diagnostic));
  for (uint32_t id = 0; id < defined.size(); ++id) {
    defined[id] = id < graph->input_count() || graph->values()->Get(id)->constant() != 0;
  }
  for (const format::Node* node : *graph->nodes()) {
    TALLOW_TRY(dialect.check_operator(node->op(), diagnostic));
    operands += uint64_t{node->inputs()->size()} + View(node->ints()).size();
    TALLOW_VERIFY(operands <= blob.size() / 4);
    TALLOW_VERIFY(AllBelow(View(node->ints()), graph->size_count()) &&
                  IsWideAligned(node->floats()));
    for (const uint32_t input : *node->inputs())
      TALLOW_VERIFY(input < defined.size() && defined[input]);
    TALLOW_VERIFY(node->output() < defined.size() && !defined[node->output()]);
    defined[node->output()] = true;
  }
  TALLOW_VERIFY(std::find(defined.begin(), defined.end(), false) == defined.end());
  return {};
}

}  // namespace tallow::blob
