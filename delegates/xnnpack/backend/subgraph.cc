#include "delegates/xnnpack/backend/subgraph.h"

#include <cfloat>

#include "kernels/portable/dynamic_linear.h"
#include "kernels/portable/quantization.h"

namespace tallow::xnnpack {
namespace {

// XNNPACK packs the right operand of every matrix product.
bool PacksWeights(const Operator* op) { return op->cost != nullptr; }

// All that decides the weights that XNNPACK packs for a node.
PackingKey KeyOf(const KernelContext& call) {
  const size_t bias = call.op == &ops::kDynamicLinear ? ops::DynamicLinear::kBias : 2;
  PackingKey key = {call.op->name, call.input(1),
                    call.input_count() > bias ? call.input(bias).data : nullptr};
  for (size_t i = 0; i < std::min(call.int_count(), key.ints.size()); ++i)
    key.ints[i] = call.integer(i);
  if (call.op->Has(kIsQuantizedLayer))
    key.ints[0] = key.ints[0] * 256 + ops::QuantizedLayer(call).attrs.input_zero_point;
  if (call.op == &ops::kDynamicLinear)
    key.ints[0] = call.input(ops::DynamicLinear::kScales).as<uint8_t>() - key.weight.as<uint8_t>();
  return key;
}

}  // namespace

Status Translate(xnn_status status, const char* action, Diagnostic& diagnostic) {
  if (status == xnn_status_success) return {};
  if (status == xnn_status_out_of_memory) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory, "XNNPACK has no memory to {}", action);
  }
  return TALLOW_FAIL(diagnostic, kDelegateFailed, "XNNPACK cannot {} (its status is {})", action,
                     static_cast<int>(status));
}

Status Subgraph::Define(const schema::xnnpack::Graph& graph, Span<const Tensor> tensors,
                        Span<const KernelContext> calls) {
  xnn_subgraph_t created = nullptr;
  // Reserving an id for each value lets them keep their own.
  TALLOW_TRY(
      Translate(xnn_create_subgraph(tensors.size(), 0, &created), "make a graph", diagnostic_));
  subgraph_.reset(created);
  TALLOW_TRY(forms_.Reset(allocator_, tensors.size(), diagnostic_));
  TALLOW_TRY(keys_.Reset(allocator_, calls.size(), diagnostic_));
  for (const KernelContext& call : calls) TALLOW_TRY(Describe(call));
  for (uint32_t id = 0; id < tensors.size(); ++id) {
    uint32_t flags = 0;
    if (id < graph.input_count() + graph.output_count()) {
      flags =
          id < graph.input_count() ? XNN_VALUE_FLAG_EXTERNAL_INPUT : XNN_VALUE_FLAG_EXTERNAL_OUTPUT;
      // An input that no node reads.
      if (forms_[id].type == xnn_datatype_invalid) TALLOW_TRY(DescribePlain(id, tensors[id]));
    }
    TALLOW_TRY(Translate(DefineValue(id, flags), "take a tensor", diagnostic_));
  }
  for (uint32_t i = 0; i < calls.size(); ++i) {
    const KernelContext& call = calls[i];
    if (const Status status = Translate(KindOf(graph.nodes()->Get(i)->op()).define(get(), call),
                                        "take a node", diagnostic_);
        !status.ok()) {
      diagnostic_.Append("\n  node:  {}", call.op->name);
      return status;
    }
    if (PacksWeights(call.op) && call.input(1).data != nullptr)
      keys_[key_count_++] = {KeyOf(call), forms_[call.input_ids[1]].data,
                             call.op == &ops::kDynamicLinear};
  }
  return {};
}

Status Subgraph::Describe(const KernelContext& call) {
  has_other_weights_ |=
      PacksWeights(call.op) && call.op != &ops::kMatmul && call.input(1).type != DType::kFloat16;
  if (call.op->Has(kIsQuantizedLayer)) return DescribeQuantized(call);
  if (call.op == &ops::kDynamicLinear) return DescribeDynamic(call);
  for (size_t i = 0; i < call.input_count(); ++i)
    TALLOW_TRY(DescribePlain(call.input_ids[i], call.input(i)));
  return DescribePlain(call.output_ids[0], call.output());
}

// XNNPACK takes float16 weights as float32, and narrows them again where the CPU computes in
// float16.
Status Subgraph::DescribePlain(uint32_t id, const Tensor& tensor) {
  Form& form = forms_[id];
  if (form.type == xnn_datatype_fp32) return {};
  TALLOW_TRY(Claim(id, tensor, xnn_datatype_fp32, 0, nullptr));
  if (tensor.type != DType::kFloat16 || tensor.data == nullptr) return {};
  has_halves_ = true;
  TALLOW_TRY(form.floats.Reset(allocator_, tensor.count() + kTensorPadding, diagnostic_));
  Widen(tensor, 0, tensor.count(), form.floats.data());
  form.data = form.floats.data();
  return {};
}

Status Subgraph::DescribeQuantized(const KernelContext& call) {
  const ops::QuantizedLayer layer(call);
  Form& parameters = forms_[call.input_ids[2]];
  TALLOW_TRY(parameters.floats.Reserve(allocator_, layer.filters, diagnostic_));
  float* scales = parameters.floats.data();
  for (int64_t i = 0; i < layer.filters; ++i) scales[i] = std::max(layer.Scale(i), FLT_MIN);
  // The biases are the parameters' first row.
  TALLOW_TRY(Claim(call.input_ids[2], {call.input(2).data, DType::kInt32, {layer.filters}},
                   xnn_datatype_qcint32, 0, scales));
  TALLOW_TRY(Claim(call.input_ids[1], call.input(1), xnn_datatype_qcint8, 0, scales));
  TALLOW_TRY(Claim(call.input_ids[0], call.input(0), xnn_datatype_qint8,
                   layer.attrs.input_zero_point, nullptr));
  return Claim(call.output_ids[0], call.output(), xnn_datatype_qint8, layer.attrs.range.zero_point,
               nullptr);
}

Status Subgraph::DescribeDynamic(const KernelContext& call) {
  using Layer = ops::DynamicLinear;
  const Layer layer(call);
  const Tensor weight = {
      call.input(Layer::kWeight).data, DType::kInt8, {layer.filters, layer.depth}};
  TALLOW_TRY(Claim(call.input_ids[Layer::kWeight], weight,
                   layer.has_nibbles ? xnn_datatype_qbint4 : xnn_datatype_qcint8,
                   layer.has_nibbles ? 8 : 0, call.input(Layer::kScales).data));
  for (const size_t i : {Layer::kInput, Layer::kBias})
    TALLOW_TRY(DescribePlain(call.input_ids[i], call.input(i)));
  return DescribePlain(call.output_ids[0], call.output());
}

Status Subgraph::Claim(uint32_t id, const Tensor& tensor, xnn_datatype type, int32_t zero_point,
                       const void* scales) {
  Form& form = forms_[id];
  if (form.type != xnn_datatype_invalid && (form.type != type || form.zero_point != zero_point ||
                                            form.scales != scales || form.shape != tensor.shape)) {
    return TALLOW_FAIL(diagnostic_, kDelegateFailed, "XNNPACK cannot give a tensor two scales");
  }
  form.type = type;
  form.shape = tensor.shape;
  form.data = tensor.data;
  form.zero_point = zero_point;
  form.scales = scales;
  return {};
}

xnn_status Subgraph::DefineValue(uint32_t id, uint32_t flags) {
  const Form& form = forms_[id];
  const size_t rank = form.shape.rank;
  size_t dims[kMaxRank] = {};
  std::copy(form.shape.begin(), form.shape.end(), dims);
  uint32_t defined = 0;
  switch (form.type) {
    case xnn_datatype_invalid:  // scales, which belong to their weights
      return xnn_status_success;
    case xnn_datatype_fp32:
      return xnn_define_tensor_value(get(), form.type, rank, dims, form.data, id, flags, &defined);
    case xnn_datatype_qint8:
      return xnn_define_quantized_tensor_value(get(), form.type, form.zero_point, 1, rank, dims,
                                               form.data, id, flags, &defined);
    case xnn_datatype_qbint4:
      return xnn_define_blockwise_quantized_tensor_value(
          get(), form.type, form.zero_point, static_cast<const uint16_t*>(form.scales), rank, 0,
          ops::DynamicLinear::kNibbleGroup, dims, form.data, id, flags, &defined);
    default:
      return xnn_define_channelwise_quantized_tensor_value(
          get(), form.type, static_cast<const float*>(form.scales), rank, 0, dims, form.data, id,
          flags, &defined);
  }
}

}  // namespace tallow::xnnpack
