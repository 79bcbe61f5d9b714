// Builders for models that come quantized. A level q stands for (q - zero_point) * scale.
#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ir/known_values.h"

namespace tallow::compiler {

// The same scale as an int8 would have it, if the levels are bytes and it suits the integer
// kernels.
std::optional<Scale> AsInt8Scale(DType levels, double scale, int64_t zero_point);
// These two take such a scale, and levels that are int8 or uint8.
Expr QuantizeBytes(Expr x, DType type, Scale scale, int64_t min, int64_t max);
Expr DequantizeBytes(Expr q, Scale scale);

// These two take float32 parameters that broadcast. The levels that the first gives are float32.
Expr QuantizeLevels(Expr x, Expr scale, Expr zero_point, Expr min, Expr max);
Expr DequantizeLevels(Expr q, Expr scale, Expr zero_point);

// The parameters are float32, and broadcast. The zero point may be empty.
struct QuantizationParameters {
  // These two take the operators that the integer passes look for, where they can.
  Expr Quantize(Expr x, DType type, int64_t min, int64_t max, KnownValues& known) const;
  Expr Dequantize(Expr q, KnownValues& known) const;

  Expr scale;
  Expr zero_point = {};
};

// The scale and the zero point with which the levels from `first` to `last` cover x and 0.
std::pair<Expr, Expr> ChooseQuantParams(Expr x, double first, double last, double least_scale);

bool IsConstantZero(Expr x);

// A matrix of int8 levels. Each row has its groups of equal length, with parameters for each.
struct GroupedLevels {
  // Whether IntegerLinear takes it.
  bool SuitsIntegerKernels() const;
  // The rows at these indices, in float32.
  Expr Rows(Expr indices) const;
  Expr Dequantized() const;

  Expr levels;
  Expr scales;       // float32 [rows, groups]
  Expr zero_points;  // the same, or empty if they are all 0
  bool fits_nibbles = false;
};

// x * weight', on kernels that round x to int8. With several groups, scales are rounded to
// bfloat16.
Expr IntegerLinear(Expr x, const GroupedLevels& weight, Expr bias);
// The same to about 15 bits, in three products: what those two roundings lose is multiplied too.
Expr FineIntegerLinear(Expr x, const GroupedLevels& weight, Expr bias);

// With a last dimension twice as long, from bytes whose low half comes first. The levels are int8
// from -8 if `are_signed`, and else uint8.
Expr UnpackNibbles(Expr bytes, bool are_signed);
// As int8. A uint8 level loses 128.
Expr SignedLevels(Expr q);
// Rounds as kRoundToRange does to 255 steps, with operators that have fast kernels. Gives the
// levels as floats, the scale and the zero point.
std::tuple<Expr, Expr, Expr> QuantizeToRange(Expr x);

}  // namespace tallow::compiler
