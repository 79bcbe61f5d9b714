// The table that maps ONNX's operators onto Tallow's.
#pragma once

#include <cmath>

#include "compiler/frontends/lowering_table.h"
#include "compiler/frontends/onnx/call.h"
#include "compiler/ir/builders/control_flow.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/elementwise.h"
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/normalization.h"
#include "compiler/ir/builders/products.h"
#include "compiler/ir/builders/quantization.h"

namespace tallow::compiler::onnx {

// An operator of another domain is named as "com.microsoft.Gelu".
using Lowerings = LoweringTable<Lower>::Rows;

Lowerings AttentionLowerings();
Lowerings ControlFlowLowerings();
Lowerings ConvolutionLowerings();
Lowerings ElementwiseLowerings();
Lowerings IndexingLowerings();
Lowerings MatrixLowerings();
Lowerings MovementLowerings();
Lowerings NormalizationLowerings();
Lowerings QuantizedLowerings();
Lowerings RandomLowerings();
Lowerings RecurrentLowerings();
Lowerings ReductionLowerings();
Lowerings ResamplingLowerings();
Lowerings SequenceLowerings();
Lowerings SignalLowerings();
Lowerings TransformerLowerings();

// Null if there is none.
const Lower* FindLowering(const std::string& name);
bool DrawsRandomNumbers(Name op_type);

Window WindowOf(Call& call, Expr x, const Dims& kernel);
// Of channels-first operands, with the attributes of a Conv.
Expr Convolve(Call& call, Expr x, Expr weight, Expr bias);
// The same for an AveragePool, and for a GlobalAveragePool.
Expr AveragePool(Call& call, Expr x);
Expr GlobalPool(const Operator& op, Expr x);
// With the attributes of a Gemm, but for its last operand.
Expr ScaledProduct(Call& call, Expr a, Expr b);
Expr LogSoftmax(Expr x, int axis);
Expr Softmax(Call& call, const Operator& op, Expr x, int64_t version);
// By its name in the attributes of a recurrent or a fused operator.
Expr Activate(Name name, Expr x, std::optional<double> alpha = {}, std::optional<double> beta = {});

// x * weight, as ONNX Runtime's dynamic quantization computes it. The levels are [depth, columns],
// and their parameters are scalars or have a number for each column. The zero point is optional.
Expr DynamicProduct(Call& call, Expr x, Expr levels, Expr scale, Expr zero_point);
// What the Mul that follows a MatMulInteger or a ConvInteger stands for, if this is one.
Expr AsScaledSums(Call& call);

// A list of all tensors in the items, and the same items with other tensors.
List<Expr> TensorsOf(const List<Item>& items, Builder& builder);
List<Item> WithTensors(List<Item> items, const List<Expr>& tensors, size_t first = 0);

}  // namespace tallow::compiler::onnx
