// Integers beyond int8, for CPUs where floats are slow: activations of 16 bits, recurrent layers,
// and state that is kept as it is used.
#pragma once

#include <set>

#include "compiler/passes/rewriter.h"
#include "compiler/quantize/quantize.h"

namespace tallow::compiler {

// The debug handles of the layers that could have activations of 16 bits.
std::set<uint32_t> FindWideLayers(const Module& module, const Activations& activations);

// Marks the origins that the mode makes wide from the start.
void ChooseWideNodes(Module& module, const Quantization& quantization,
                     const Activations& activations);

// After the int8 pairs are in: rounds the inputs of wide layers, and replaces wide recurrences.
void RoundWideNodes(Module& module, Method& method, const Activations& activations);

// They bring the rescales together, as the rules for int8 do with quantize and dequantize.
Rules WideRules();

// A state that is only ever read through one rounding is kept rounded. No result changes. Gives
// whether there was any.
bool RoundStates(Module& module);

// The dequantize, or the rescale, that made these floats from integers.
const Node* SourceOfFloats(const Value* value);
// Whether it is a quantize, or a rescale from floats.
bool RoundsFloats(const Node& node);
// Of the integers of either.
Scale IntegerScale(const Node& node);
ops::Int8Range IntegerRange(const Node& rounding);

// With 31 bits in the multiplier.
ops::RescaleAttrs RescaleBy(double factor);
Expr RoundTo(Expr x, DType type, double scale, int limit);
// `value` becomes the floats that the integers stand for.
void DefineAsFloats(Value* value, Expr levels, Scale scale);

}  // namespace tallow::compiler
