// The table that maps LiteRT's operators onto Tallow's.
#pragma once

#include <cmath>

#include "compiler/frontends/lowering_table.h"
#include "compiler/frontends/tflite/call.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/elementwise.h"
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"

namespace tallow::compiler::tflite {

using Lowerings = LoweringTable<Lower>::Rows;

Lowerings ControlFlowLowerings();
Lowerings CustomLowerings();
Lowerings ElementwiseLowerings();
Lowerings IndexingLowerings();
Lowerings LayerLowerings();
Lowerings MovementLowerings();
Lowerings RecurrentLowerings();
Lowerings ReductionLowerings();

// As LiteRT calls a built-in operator, or a custom one's own name.
std::string OperatorName(const file::Model& model, const file::Operator& op);
// Null if there is none.
const Lower* FindLowering(const std::string& name);
bool DrawsRandomNumbers(const std::string& name);

// By its number in an operator's options.
Expr Activate(int activation, Expr x);
// To these sizes of the output. The window has no padding yet.
Expr ConvolveTransposed(Expr x, Expr weight, Expr bias, Window window, bool is_same,
                        const Dims& sizes);

}  // namespace tallow::compiler::tflite
