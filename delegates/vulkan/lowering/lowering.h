// What the lowerings of operators work with.
#pragma once

#include <map>

#include "delegates/vulkan/lowering/launch.h"
#include "delegates/vulkan/lowering/partition.h"

namespace tallow::vulkan {

class Lowering {
 public:
  Lowering(const Partition& partition, const Capabilities& capabilities, const Trial* replayed)
      : partition_(partition), capabilities_(capabilities), replayed_(replayed) {}

  Plan Run(bool narrows);

  // While one exists, choices and launches belong to a trial of their own.
  class Tried {
   public:
    Tried(Lowering& lowering, Trial::MakeProbe make_probe);
    Tried(const Tried&) = delete;
    Tried& operator=(const Tried&) = delete;
    ~Tried() { lowering_.trial_ = outer_; }

   private:
    Lowering& lowering_;
    size_t outer_;
  };

  // Each decision about a pipeline that depends on sizes or alignment goes through this, so that a
  // probe can be made to take the same one.
  int Choose(int preferred);
  bool Chooses(bool preferred) { return Choose(preferred ? 1 : 0) != 0; }

  const Capabilities& capabilities() const { return capabilities_; }
  // The shader's variant that uses subgroups, if the device has them.
  std::string ForTeams(const std::string& shader) const {
    return capabilities_.subgroup_size > 0 ? shader + "_subgroups" : shader;
  }

  // These are about the node that is being lowered. An input that it lacks is absent.
  const KernelContext& call() const { return partition_.nodes[node_]; }
  bool may_round() const { return partition_.may_round[node_]; }
  Ref Input(size_t index);
  Reach WholeInput(size_t index) {
    return {Input(index), 0, index < call().input_count() ? call().input(index).count() : 0};
  }
  // A constant, as [rows, the rest] transposed.
  Ref Transposed(size_t index);
  // New memory, unless it has been given some.
  Ref Result();
  // Makes the result a view, if it may be one.
  bool TakeAsResult(const Ref& view);
  // The result, with the contents of input 0.
  Ref UpdatedResult();

  Ref Temporary(DType type, int64_t count);
  Ref Table(DType type, Bytes contents);
  // Where several nodes keep what each would compute alike. It starts as absent.
  Ref& Shared(std::vector<int64_t> key) { return shared_[std::move(key)]; }

  // Launches a box of these sizes, in as many parts as the device's limits ask for.
  void Split(const Shape& sizes, FunctionRef<Launch(const Box&)> describe);

 private:
  Ref NewBlock(const Block& block, DType type);
  Ref RefOf(uint32_t id);
  Ref StateRef(uint32_t id);
  void PlaceInputs();
  void PlaceOutputs();
  int64_t AppendToTables(Bytes contents);
  void Split(const Box& box, const Launch& launch, FunctionRef<Launch(const Box&)> describe);
  // Both are 1 for a launch within the limits. It may pass the second, if it cannot be split.
  double Excess(const Launch& launch) const;
  double ExcessWork(const Launch& launch) const;
  void Emit(const Launch& launch);

  const Partition& partition_;
  const Capabilities& capabilities_;
  const Trial* replayed_;
  Plan plan_;
  uint32_t node_ = 0;
  size_t trial_ = 0;
  std::vector<Ref> refs_;
  std::vector<bool> is_in_place_;
  std::vector<bool> is_narrow_;
  std::map<int, int> state_blocks_;
  std::map<Pipeline, int> pipelines_;
  std::map<std::vector<int64_t>, Ref> shared_;
};

}  // namespace tallow::vulkan
