// The time of each operator, inside delegates too.
#pragma once

#include <chrono>
#include <map>

#include "tools/cli/model.h"

namespace tallow::cli {

class Profile final : private Observer {
 public:
  // Runs the model that many times.
  Profile(Model& model, const Tensors& inputs, size_t runs);

  // Each kernel and each node of a delegate, in the program's order, with its median time in a run.
  Json Steps() const;
  // The last run, in the Trace Event Format.
  void WriteTrace(const std::string& path) const;

 private:
  using Clock = std::chrono::steady_clock;
  // An instruction, and a node of its blob or -1.
  using Place = std::pair<uint32_t, int64_t>;

  struct Event {
    Place place;
    double start_us;
    double duration_us;
    double operations;
    const Operator* op;  // null for a delegate that does not show its nodes
    const FastKernel* fast;
    Shape shape;
    std::string shader = {};  // the rest is for a GPU
    uint32_t dispatches = 0;
    uint64_t bytes = 0;
  };

  void NodeEnded(uint32_t node, const KernelContext& call) override;
  void InstructionEnded(uint32_t instruction, const KernelContext& call) override;
  void Record(Place place, const KernelContext& call);
  Json Describe(const Event& event) const;

  Json instructions_;
  Clock::time_point start_;
  Clock::time_point mark_;
  std::vector<Event> events_;  // of the latest run
  size_t placed_ = 0;          // the events that know their instruction
  std::map<Place, std::vector<double>> durations_;
};

// Prints the steps, and their sums by operator.
void PrintProfile(const Json& steps);

}  // namespace tallow::cli
