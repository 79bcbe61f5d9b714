// How each node of a blob is given to XNNPACK. Preprocess and the backend share this table.
#pragma once

#include "runtime/executor/operator.h"
#include "schema/xnnpack_graph_generated.h"
#include "xnnpack.h"

namespace tallow::xnnpack {

struct NodeKind {
  // Its shape function checks the node, and its kernel runs what XNNPACK cannot.
  const Operator* op;
  // The call's tensor ids are XNNPACK's value ids. Null if the limit always holds.
  xnn_status (*define)(xnn_subgraph_t subgraph, const KernelContext& call);
  // Null, or what XNNPACK lacks for this call. Only constants have data when it is asked.
  const char* (*limit)(const KernelContext& call) = nullptr;
};

// Its op is null if this build leaves it out.
const NodeKind& KindOf(schema::xnnpack::Op op);

// Null if XNNPACK gives the right answer for a call that has passed its shape function.
const char* FindLimit(const NodeKind& kind, const KernelContext& call);

// Whether XNNPACK would lose NaN or infinity in the call's first input, or spread them too far.
bool NeedsFiniteInput(const KernelContext& call);

}  // namespace tallow::xnnpack
