// The operators that the delegate takes, and its blobs.
#pragma once

#include <optional>

#include "delegates/blob/nodes.h"
#include "delegates/vulkan/lowering/partition.h"

namespace tallow::vulkan {

inline constexpr char kBlobIdentifier[] = "TVK1";
// A bit of a node's number: its products may be in float16.
inline constexpr uint8_t kMayRound = 0x80;

// The number that a blob has for the operator.
std::optional<uint8_t> NumberOf(const Operator& op);
// Of a node of a verified blob.
const Operator* OperatorOf(blob::format::Op number);

// For a call that has passed its shape function. Null if the delegate takes it.
const char* WhyNot(const KernelContext& call);

class Lowering;
using LoweringFunction = void (*)(Lowering& lowering);
LoweringFunction LoweringOf(const Operator& op);

Status VerifyBlob(Bytes blob, const Weights& weights, Allocator& allocator, Diagnostic& diagnostic);

// A verified blob, at the sizes of the latest call.
class BlobPartition : private blob::Nodes {
 public:
  BlobPartition(Bytes blob, const Weights& weights, Allocator& allocator);

  // Checks the nodes at the call's sizes, and gives whether those are as before. Throws a Failure.
  bool Fit(const KernelContext& call);
  using Nodes::Operand;
  // No operand is in a state, until its owner says so.
  Partition& partition() { return partition_; }
  Frame& frame() { return frame_; }
  // Where Fit has failed, or -1.
  int64_t failed_node() const { return failed_node_; }

 private:
  Partition partition_;
  bool is_checked_ = false;
  int64_t failed_node_ = -1;
};

}  // namespace tallow::vulkan
