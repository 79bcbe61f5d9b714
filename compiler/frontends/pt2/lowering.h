// The table that maps PyTorch's operators onto Tallow's.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "compiler/frontends/pt2/aten_call.h"
#include "compiler/frontends/refusals.h"
#include "compiler/ir/builders/algebra.h"
#include "compiler/ir/builders/complex.h"
#include "compiler/ir/builders/control_flow.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/elementwise.h"
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/normalization.h"
#include "compiler/ir/builders/products.h"
#include "compiler/ir/builders/quantization.h"
#include "compiler/ir/builders/random.h"
#include "compiler/ir/builders/recurrent.h"
#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler {

// One for each of the node's results. The importer casts each to its recorded type and checks its
// shape. A result that nothing reads may be empty or left off.
struct Results : List<Expr> {
  Results(Expr result) : List{result} {}
  Results(std::initializer_list<Expr> results) : List(results) {}
  Results(List<Expr> results) : List(std::move(results)) {}
};

enum class Effect : uint8_t {
  kComputes,
  kDraws,    // takes random numbers
  kMoves,    // only moves elements, so it serves complex tensors too
  kViews,    // the same, and the results share the first argument's memory
  kMayView,  // a view where the recorded strides allow it, and else a copy
};

struct Lowering {
  // Separated by spaces. A name covers all overloads that have no row of their own, with their
  // in-place and out= forms. After the word "complex:", they are for nodes with complex tensors.
  const char* names;
  Results (*lower)(AtenCall& call);
  Effect effect = Effect::kComputes;
};

using Lowerings = std::vector<Lowering>;

Lowerings AlgebraLowerings();
Lowerings ComplexAlgebraLowerings();
Lowerings ComplexLowerings();
Lowerings ConvolutionLowerings();
Lowerings CountingLowerings();
Lowerings CreationLowerings();
Lowerings ElementwiseLowerings();
Lowerings FakeQuantizerLowerings();
Lowerings IndexingLowerings();
Lowerings LossLowerings();
Lowerings MatrixLowerings();
Lowerings MovementLowerings();
Lowerings NormalizationLowerings();
Lowerings PretrainedLowerings();
Lowerings QuantizedLowerings();
Lowerings RandomLowerings();
Lowerings RecurrentLowerings();
Lowerings ReductionLowerings();
Lowerings ResamplingLowerings();
Lowerings SpecialLowerings();
Lowerings SpectralLowerings();
Lowerings TorchaoLowerings();
Lowerings ViewLowerings();
Lowerings VisionLowerings();

struct Match {
  const Lowering* lowering = nullptr;  // null if there is none
  std::string name;
  bool in_place = false;
  bool copies = false;  // a form such as view_copy
  bool is_for_complex = false;
};

// The target is as in the file, without "torch.ops.". With complex tensors, a row for real ones is
// found if there is no other.
Match FindLowering(const std::string& target, bool has_complex);

bool DrawsRandomNumbers(const std::string& target);

// Every name in the table, sorted.
std::vector<std::string> LoweredNames();

// Lowers a node with complex tensors through its operator's lowering for real ones. Nothing if the
// operator is not linear in them, nor a function of their magnitudes.
std::optional<Results> LowerByParts(AtenCall& call, const Lowering& lowering);
bool ServesComplexByParts(const std::string& name);

PadMode PadModeOf(const std::string& name);
// The amounts are as for torch.nn.functional.pad, from the last dimension backwards.
Expr PadLastAxes(Expr x, const Dims& amounts, PadMode mode, Expr fill);
// Reduced dimensions stay, with size 1.
Expr VectorNorm(Expr x, double order, const List<int>& axes);
// Takes the order from the argument "ord".
Expr MatrixNorm(AtenCall& call, Expr x, const List<int>& axes);
// Whether torch.linalg.solve takes b for vectors.
bool IsVectorFor(Expr a, Expr b);
Expr Lerp(Expr start, Expr end, Expr weight);
// x * log, which is 0 where x is, unless `log` comes from a NaN.
Expr TimesLog(Expr x, const Operator& log, Expr y);
// A layer on the integer kernels, if torchao has quantized the weight. Otherwise it is empty.
Expr IntegerLinear(AtenCall& call, Expr x, Expr weight, Expr bias = {});
Expr IntegerEmbedding(AtenCall& call, Expr table, Expr indices);

}  // namespace tallow::compiler
