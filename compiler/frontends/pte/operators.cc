#include "compiler/frontends/pte/operators.h"

#include "compiler/frontends/pte/frontend.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/builders/quantization.h"

namespace tallow::compiler::pte {
namespace {

using Kernels = LoweringTable<Kernel>::Rows;
using O = const Operands&;

// A name covers the overloads that have no row of their own.
Kernels AtenKernels() {
  return {
      {"abs acos acosh alias_copy asin asinh atan atanh bitwise_not ceil cos cosh detach_copy "
       "erf exp expm1 floor isinf isnan lift_fresh_copy log log10 log1p log2 logical_not neg "
       "reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc",
       {"self", LikeFirst}},
      {"t_copy nonzero", {"self"}},
      {"any.all_out max.unary_out min.unary_out", {"self", ReducedShape}},
      {"mean.dtype_out prod", {"self _dtype", ReducedShape}},
      {"amax amin any any.dims_out argmax argmin max.dim_max min.dim_min",
       {"self dim keepdim", ReducedShape}},
      {"mean prod.int_out sum.IntList_out", {"self dim keepdim _dtype", ReducedShape}},
      {"var.correction_out var_mean.correction_out", {"self dim correction keepdim", ReducedShape}},
      {"var", {"self dim unbiased keepdim", ReducedShape}},
      {"_log_softmax _softmax", {"self dim _half_to_float", LikeFirst}},
      {"cumsum", {"self dim _dtype", LikeFirst}},
      {"cummin", {"self dim", LikeFirst}},
      {"topk.values", {"self k dim largest sorted", PickedShapes}},
      {"add add.Scalar_out rsub.Scalar_out sub sub.Scalar_out", {"self other alpha"}},
      {"atan2 div div.Scalar_out floor_divide logical_and logical_or logical_xor maximum "
       "minimum mul mul.Scalar_out bitwise_and bitwise_or bitwise_xor bitwise_left_shift "
       "bitwise_right_shift eq ne ge gt le lt fmod remainder",
       {"self other"}},
      {"div.Scalar_mode_out div.out_mode", {"self other rounding_mode"}},
      {"pow", {"self exponent"}},
      {"clamp", {"self min max"}},
      {"hardtanh", {"self min_val max_val"}},
      {"elu", {"self alpha scale input_scale"}},
      {"gelu", {"self approximate"}},
      {"leaky_relu", {"self negative_slope"}},
      {"where", {"condition self other"}},
      {"masked_fill", {"self mask value"}},
      {"masked_scatter", {"self mask source", LikeFirst}},
      {"masked_select", {"self mask"}},
      {"addmm", {"self mat1 mat2 beta alpha"}},
      {"bmm mm", {"self mat2"}},
      {"_cdist_forward", {"x1 x2 p compute_mode"}},
      {"_pdist_forward", {"self p"}},
      {"convolution",
       {"input weight bias stride padding dilation transposed output_padding groups", WindowShape}},
      {"avg_pool2d",
       {"self kernel_size stride padding ceil_mode count_include_pad divisor_override",
        WindowShape}},
      {"max_pool2d_with_indices",
       {"self kernel_size stride padding dilation ceil_mode", WindowShape}},
      {"_adaptive_avg_pool2d", {"self output_size", ResizedShape}},
      {"_upsample_bicubic2d_aa _upsample_bilinear2d_aa",
       {"self output_size align_corners scales_h scales_w", ResizedShape}},
      {"upsample_bilinear2d", {"input output_size align_corners scale_factors", ResizedShape}},
      {"upsample_nearest2d", {"input output_size scale_factors", ResizedShape}},
      {"grid_sampler_2d", {"input grid interpolation_mode padding_mode align_corners"}},
      {"_native_batch_norm_legit",
       {"input weight bias running_mean running_var training momentum eps"}},
      {"_native_batch_norm_legit.no_stats_out", {"input weight bias training momentum eps"}},
      {"_native_batch_norm_legit_no_training",
       {"input weight bias running_mean running_var momentum eps"}},
      {"native_group_norm", {"input weight bias N C HxW group eps", NormShapes}},
      {"native_layer_norm", {"input normalized_shape weight bias eps", NormShapes}},
      {"native_dropout", {"input p train", LikeFirst}},
      {"_to_copy", {"self _non_blocking _format", LikeFirst}},
      {"clone", {"self _format", LikeFirst}},
      {"copy copy_", {"self src _non_blocking", LikeFirst}},
      {"fill", {"self value", LikeFirst}},
      {"full_like", {"self fill_value _format", LikeFirst}},
      {"full", {"size fill_value", GivenSize}},
      {"empty", {"size _format", GivenSize}},
      {"ones zeros rand randn", {"size", GivenSize}},
      {"scalar_tensor", {"s"}},
      {"arange", {"end", RangeShape}},
      {"arange.start_out", {"start end step", RangeShape}},
      {"view_copy", {"self size", ViewShape}},
      {"expand_copy", {"self size _implicit", ExpandedShape}},
      {"unsqueeze_copy", {"self dim", UnsqueezedShape}},
      {"squeeze_copy", {"self dim", SqueezedShape}},
      {"glu", {"self dim", PickedShapes}},
      {"unbind_copy", {"self dim"}},
      {"flip", {"self dims", LikeFirst}},
      {"permute_copy", {"self dims"}},
      {"transpose_copy", {"self dim0 dim1"}},
      {"as_strided_copy", {"self size stride storage_offset"}},
      {"diagonal_copy", {"self offset dim1 dim2"}},
      {"unfold_copy", {"self dimension size step"}},
      {"narrow_copy", {"self dim start length"}},
      {"slice_copy", {"self dim start end step"}},
      {"slice_scatter", {"self src dim start end step"}},
      {"index_select", {"self dim index", PickedShapes}},
      {"select_copy", {"self dim index"}},
      {"select_scatter", {"self src dim index"}},
      {"split_copy", {"self split_size dim", SplitShapes}},
      {"split_with_sizes_copy", {"self split_sizes dim", SplitShapes}},
      {"cat stack", {"tensors dim"}},
      {"constant_pad_nd", {"self pad value"}},
      {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
       "replication_pad3d",
       {"self padding"}},
      {"repeat", {"self repeats"}},
      {"repeat_interleave", {"repeats output_size"}},
      {"roll", {"self shifts dims", LikeFirst}},
      {"tril", {"self diagonal"}},
      {"pixel_shuffle", {"self upscale_factor", ShuffledShape}},
      {"pixel_unshuffle", {"self downscale_factor", ShuffledShape}},
      {"embedding", {"weight indices _padding _scales _sparse"}},
      {"gather", {"self dim index _sparse", LikeIndex}},
      {"index", {"self indices"}},
      {"index_put index_put_", {"self indices values accumulate", LikeFirst}},
      {"scatter scatter_add", {"self dim index src", LikeFirst}},
      {"scatter.value_out", {"self dim index value", LikeFirst}},
      {"bucketize", {"self boundaries _out_int32 right"}},
  };
}

// Of two numbers, of which either may be a float.
template <const Operator& kOp, bool kCompares = false, size_t kFirst = 0>
Expr OnNumbers(O operands) {
  const Expr a = operands.all[kFirst].second.value;
  const Expr b = operands.all[1 - kFirst].second.value;
  const DType type = IsFloat(a.type()) || IsFloat(b.type()) || &kOp == &ops::kDivide
                         ? DType::kFloat64
                         : DType::kInt64;
  return kCompares ? Compare(kOp, Cast(a, type), Cast(b, type))
                   : Apply(kOp, Cast(a, type), Cast(b, type));
}

template <const Operator& kOp>
Expr Rounded(O operands) {
  const Expr x = operands.first();
  return Cast(IsFloat(x.type()) ? Apply(kOp, x) : x, DType::kInt64);
}

Kernel Own(const char* arguments, Expr (*lower)(O)) { return {arguments, nullptr, lower}; }

Kernels NumberKernels() {
  return {
      {"sym_size", Own("self dim",
                       [](O o) {
                         const Expr x = o.first();
                         return x.builder().Integer(x.size(WrapAxis(o.integer("dim"), x.rank())));
                       })},
      {"sym_numel",
       Own("self", [](O o) { return o.first().builder().Integer(Count(o.first().shape())); })},
      {"_local_scalar_dense", Own("self", [](O o) { return Reshape(o.first(), {}); })},
      {"executorch_prim::add", Own("a b", OnNumbers<ops::kAdd>)},
      {"executorch_prim::sub", Own("a b", OnNumbers<ops::kSubtract>)},
      {"executorch_prim::mul", Own("a b", OnNumbers<ops::kMultiply>)},
      {"executorch_prim::truediv", Own("a b", OnNumbers<ops::kDivide>)},
      {"executorch_prim::floordiv", Own("a b", OnNumbers<ops::kFloorDivide>)},
      {"executorch_prim::mod", Own("a b", OnNumbers<ops::kRemainder>)},
      {"executorch_prim::sym_max", Own("a b", OnNumbers<ops::kMaximum>)},
      {"executorch_prim::sym_min", Own("a b", OnNumbers<ops::kMinimum>)},
      {"executorch_prim::eq", Own("a b", OnNumbers<ops::kEqual, true>)},
      {"executorch_prim::lt", Own("a b", OnNumbers<ops::kLess, true>)},
      {"executorch_prim::le", Own("a b", OnNumbers<ops::kLessEqual, true>)},
      {"executorch_prim::gt", Own("a b", OnNumbers<ops::kLess, true, 1>)},
      {"executorch_prim::ge", Own("a b", OnNumbers<ops::kLessEqual, true, 1>)},

      {"executorch_prim::ceil", Own("a", Rounded<ops::kCeil>)},
      {"executorch_prim::round", Own("a", Rounded<ops::kRound>)},
      {"executorch_prim::trunc executorch_prim::sym_int",
       Own("a", [](O o) { return Cast(o.first(), DType::kInt64); })},
      {"executorch_prim::sym_float",
       Own("a", [](O o) { return Cast(o.first(), DType::kFloat64); })},
      {"executorch_prim::neg", Own("a", [](O o) { return -o.first(); })},
      {"executorch_prim::sym_not", Own("a", [](O o) { return Not(o.first()); })},
  };
}

// Its groups of columns have scales of their own. Of two levels in a byte, the high one comes
// first.
Expr QuantizedEmbedding(O operands, bool has_nibbles) {
  Expr levels = operands.first();
  const SymInt rows = levels.size(0);
  const auto parameters = [&](const char* name) {
    return operands.has(name)
               ? ReshapeInferring(Cast(operands[name].value, DType::kFloat32), {rows, -1})
               : Expr();
  };
  GroupedLevels table = {levels, parameters("scales"), parameters("zero_points"), has_nibbles};
  if (has_nibbles) {
    const Expr pairs =
        Reshape(UnpackNibbles(Apply(ops::kBitwiseXor, levels, Like(levels, 0x88)), true),
                {rows, levels.size(1), 2});
    table.levels = Reshape(Flip(pairs, 2), {rows, levels.size(1) * 2});
  } else if (levels.type() == DType::kUInt8) {
    table.levels = SignedLevels(levels);
    table.zero_points =
        (table.zero_points ? table.zero_points
                           : Full(levels.builder(), table.scales.shape(), 0, DType::kFloat32)) -
        128;
  }
  return table.Rows(operands["indices"].value);
}

Kernels OtherKernels() {
  constexpr const char* kEmbedding = "weight scales zero_points _min _max indices";
  constexpr const char* kTypedEmbedding = "weight scales zero_points _min _max indices _dtype";
  const auto bytes = [](O o) { return QuantizedEmbedding(o, false); };
  const auto nibbles = [](O o) { return QuantizedEmbedding(o, true); };
  return {
      {"logit", Own("self eps",
                    [](O o) {
                      Expr x =
                          Cast(o.first(), o.first().type() == DType::kFloat64 ? DType::kFloat64
                                                                              : DType::kFloat32);
                      if (o.has("eps")) {
                        const Expr least = Cast(o["eps"].value, x.type());
                        x = Where(x < least, least, Where(x > 1 - least, 1 - least, x));
                      }
                      return Apply(ops::kLog, x / (1 - x));
                    })},
      {"executorch_prim::et_view",
       Own("self size", [](O o) { return ReshapeInferring(o.first(), o.sizes("size")); })},
      {"dim_order_ops::_to_dim_order_copy dim_order_ops::_clone_dim_order",
       Own("self _non_blocking _order", [](O o) { return o.first(); })},
      {"dim_order_ops::_empty_dim_order",
       Own("size _order",
           [](O o) { return Full(o.builder, o.sizes("size"), 0, DType::kFloat32); })},
      {"quantized_decomposed::quantize_per_tensor",
       {"input scale zero_point quant_min quant_max _dtype", LikeFirst}},
      {"quantized_decomposed::dequantize_per_tensor",
       {"input scale zero_point quant_min quant_max _dtype _out_dtype", LikeFirst}},
      {"quantized_decomposed::quantize_per_channel",
       {"input scales zero_points axis quant_min quant_max _dtype", LikeFirst}},
      {"quantized_decomposed::dequantize_per_channel",
       {"input scales zero_points axis quant_min quant_max _dtype _out_dtype", LikeFirst}},
      {"quantized_decomposed::choose_qparams", {"input quant_min quant_max eps _dtype"}},
      {"quantized_decomposed::embedding_byte", Own(kEmbedding, bytes)},
      {"quantized_decomposed::embedding_byte.dtype_out", Own(kTypedEmbedding, bytes)},
      {"quantized_decomposed::embedding_4bit", Own(kEmbedding, nibbles)},
      {"quantized_decomposed::embedding_4bit.dtype_out", Own(kTypedEmbedding, nibbles)},
  };
}

const LoweringTable<Kernel>& Table() {
  static const LoweringTable<Kernel> table = {AtenKernels(), NumberKernels(), OtherKernels()};
  return table;
}

}  // namespace

const Operand& Operands::operator[](const std::string& name) const {
  static const Operand none;
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const auto& entry) { return entry.first == name; });
  return found != all.end() ? found->second : none;
}

bool Operands::has(const std::string& name) const { return (*this)[name].kind != Operand::kNone; }

Dims Operands::sizes(const std::string& name) const {
  const Operand& operand = (*this)[name];
  Dims list = operand.value ? known.Read(operand.value) : Dims();
  for (const Operand& item : operand.items) list.push_back(known.Read(item.value)[0]);
  return list;
}

const Kernel* FindKernel(const std::string& name, const std::string& overload) {
  const std::string own = name.rfind("aten::", 0) == 0 ? name.substr(6) : name;
  const Kernel* exact = Table().Find(own + "." + overload);
  return exact != nullptr ? exact : Table().Find(own);
}

std::vector<std::string> LoweredNames() { return Table().names(); }

}  // namespace tallow::compiler::pte
