#include "compiler/frontends/onnx/lowering.h"

#include "compiler/frontends/onnx/frontend.h"

namespace tallow::compiler::onnx {
namespace {

const LoweringTable<Lower>& Table() {
  static const LoweringTable<Lower> table = {
      AttentionLowerings(),   ControlFlowLowerings(),   ConvolutionLowerings(),
      ElementwiseLowerings(), IndexingLowerings(),      MatrixLowerings(),
      MovementLowerings(),    NormalizationLowerings(), QuantizedLowerings(),
      RecurrentLowerings(),   ReductionLowerings(),     ResamplingLowerings(),
      SequenceLowerings(),    SignalLowerings(),        TransformerLowerings(),
      RandomLowerings()};
  return table;
}

}  // namespace

const Lower* FindLowering(const std::string& name) { return Table().Find(name); }

std::vector<std::string> LoweredNames() { return Table().names(); }

}  // namespace tallow::compiler::onnx
