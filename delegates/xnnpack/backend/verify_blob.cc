#include "delegates/xnnpack/backend/verify_blob.h"

#include "delegates/blob/verify.h"
#include "delegates/xnnpack/backend/node_table.h"
#include "xnnpack.h"

namespace tallow::xnnpack {
namespace {

Status CheckOperator(schema::xnnpack::Op op, Diagnostic& diagnostic) {
  if (op > schema::xnnpack::Op::MAX) {
    return TALLOW_FAIL(diagnostic, kNewerFile,
                       "the model has an XNNPACK node that this runtime lacks");
  }
  if (KindOf(op).op == nullptr) {
    return TALLOW_FAIL(diagnostic, kMissingOperator,
                       "the model needs XNNPACK's {}, which this runtime lacks"  //
                       TALLOW_CAUSE("it was built for other models")
                           TALLOW_FIX("give this model to tallow select too, and build again"),
                       schema::xnnpack::EnumNameOp(op));
  }
  return {};
}

}  // namespace

Status VerifyBlob(Bytes blob, const Weights& weights, Allocator& allocator,
                  Diagnostic& diagnostic) {
  return blob::Verify(blob,
                      {schema::xnnpack::GraphIdentifier(), XNN_MAX_TENSOR_DIMS, 4, CheckOperator},
                      weights, allocator, diagnostic);
}

}  // namespace tallow::xnnpack
