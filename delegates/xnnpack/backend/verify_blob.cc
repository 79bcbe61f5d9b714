#include "delegates/xnnpack/backend/verify_blob.h"

#include "delegates/xnnpack/backend/node_table.h"
#include "runtime/executor/flatbuffer.h"
#include "schema/xnnpack_graph_generated.h"
#include "xnnpack.h"

namespace tallow::xnnpack {
namespace {

using schema::xnnpack::Graph;

Status VerifyValues(const Graph& graph, const Weights& weights, Diagnostic& diagnostic) {
  const uint64_t externals = uint64_t{graph.input_count()} + graph.output_count();
  TALLOW_VERIFY(externals <= graph.values()->size() && IsWideAligned(graph.constants()));
  for (uint32_t id = 0; id < graph.values()->size(); ++id) {
    const schema::xnnpack::Value& value = *graph.values()->Get(id);
    TALLOW_VERIFY(value.type() < kTypeCount && ElementBytes(static_cast<DType>(value.type())) <= 4);
    TALLOW_VERIFY(value.shape()->size() <= XNN_MAX_TENSOR_DIMS);
    TALLOW_VERIFY(AllBelow(View(value.shape()), graph.size_count()));
    if (value.constant() == 0) continue;
    TALLOW_VERIFY(id >= externals && value.constant() < graph.constants()->size());
    const schema::xnnpack::Constant& constant = *graph.constants()->Get(value.constant());
    TALLOW_VERIFY(constant.offset() % sizeof(float) == 0);
    TALLOW_VERIFY(weights.Find(constant.offset(), constant.bytes()) != nullptr);
  }
  return {};
}

}  // namespace

Status VerifyBlob(Bytes blob, const Weights& weights, Allocator& allocator,
                  Diagnostic& diagnostic) {
  const auto* graph = VerifiedRoot<Graph>(blob, schema::xnnpack::GraphIdentifier());
  TALLOW_VERIFY(graph != nullptr && graph->nodes()->size() > 0);
  TALLOW_TRY(VerifyValues(*graph, weights, diagnostic));
  uint64_t operands = 0;  // which shared vectors could make many more than the blob holds

  Array<bool> defined;
  TALLOW_TRY(defined.Reset(allocator, graph->values()->size(), diagnostic));
  for (uint32_t id = 0; id < defined.size(); ++id) {
    defined[id] = id < graph->input_count() || graph->values()->Get(id)->constant() != 0;
  }
  for (const schema::xnnpack::Node* node : *graph->nodes()) {
    if (node->op() > schema::xnnpack::Op::MAX) {
      return TALLOW_FAIL(diagnostic, kNewerFile,
                         "the model has an XNNPACK node that this runtime lacks");
    }
    if (KindOf(node->op()).op == nullptr) {
      return TALLOW_FAIL(diagnostic, kMissingOperator,
                         "the model needs XNNPACK's {}, which this runtime lacks"  //
                         TALLOW_CAUSE("it was built for other models")
                             TALLOW_FIX("give this model to tallow select too, and build again"),
                         schema::xnnpack::EnumNameOp(node->op()));
    }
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

}  // namespace tallow::xnnpack
