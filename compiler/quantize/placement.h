// Where static int8 rounds a method's activations.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/quantize/calibration.h"
#include "compiler/quantize/quantize.h"

namespace tallow::compiler {

class Placement {
 public:
  Placement(const Module& module, const Method& method, const Quantization& quantization,
            bool fuses_residuals = true);

  // Those that need a scale.
  std::vector<const Value*> values() const;

  bool IsInteger(const Node& node) const { return integer_nodes_.count(&node) != 0; }

  // Puts in the pairs of quantize and dequantize. A value without a scale stays as it is.
  void Apply(Module& module, Method& method, const Activations& activations) const;

 private:
  using Values = std::unordered_set<const Value*>;

  void FindIntegerNodes(const Module& module, const Graph& graph);
  bool IsFusedIntoReader(const Node& node, std::unordered_set<const Node*>& claimed) const;

  bool fuses_residuals_;
  std::unordered_map<const Value*, const Node*> readers_;  // the last of each
  std::unordered_set<const Node*> layers_;
  std::unordered_set<const Node*> integer_nodes_;
  Values for_all_;     // rounded where they are made
  Values for_layers_;  // floats that only the layers which read them get rounded
};

// Places and applies for all methods, and makes the integer operators.
void RoundActivations(Module& module, const Quantization& quantization,
                      const Activations& activations, bool fuses_residuals);

}  // namespace tallow::compiler
