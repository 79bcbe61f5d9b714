// The table that maps PyTorch's operators onto Tallow's.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "compiler/frontends/pt2/aten_call.h"
#include "compiler/frontends/refusals.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/normalization.h"
#include "compiler/ir/builders/products.h"
#include "compiler/ir/builders/quantization.h"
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
  kMoves,    // only moves elements, so it serves complex tensors too
  kViews,    // the same, and the results share the first argument's memory
  kMayView,  // a view where the recorded strides allow it, and else a copy
};

struct Lowering {
  // Separated by spaces. A name covers all overloads that have no row of their own, with their
  // in-place and out= forms. One that starts with "complex:" is for nodes with complex tensors.
  const char* names;
  Results (*lower)(AtenCall& call);
  Effect effect = Effect::kComputes;
};

using Lowerings = std::vector<Lowering>;

Lowerings ConvolutionLowerings();
Lowerings CreationLowerings();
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
Lowerings SpectralLowerings();
Lowerings ViewLowerings();

struct Match {
  const Lowering* lowering = nullptr;  // null if there is none
  std::string name;
  bool in_place = false;
  bool copies = false;  // a form such as view_copy
};

// The target is as in the file, without "torch.ops.".
Match FindLowering(const std::string& target, bool has_complex);

// Every name in the table, sorted.
std::vector<std::string> LoweredNames();

PadMode PadModeOf(const std::string& name);
// The amounts are as for torch.nn.functional.pad, from the last dimension backwards.
Expr PadLastAxes(Expr x, const Dims& amounts, PadMode mode, Expr fill);
// A complex tensor as float32, with a last dimension for the two parts.
Expr ComplexToPairs(Expr x);

}  // namespace tallow::compiler
