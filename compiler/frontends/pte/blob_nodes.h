// Lifts the nodes of an XNNPACK blob back into the graph.
#pragma once

#include "compiler/frontends/pte/blob_values.h"

namespace tallow::compiler::pte {

// The inputs must have been set. Each node's origin is the call's, with the node's own number.
void LiftNodes(BlobValues& values, Region& region, const Origin& call);

}  // namespace tallow::compiler::pte
