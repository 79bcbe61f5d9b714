#include "runtime/executor/input_checks.h"

namespace tallow {
namespace {

Status RefuseSize(const schema::Input& input, const Shape& shape, int dimension,
                  Diagnostic& diagnostic) {
  const schema::Range& range = *input.ranges()->Get(dimension);
  const char* name = input.name()->c_str();
  if (range.min() == range.max()) {
    return TALLOW_FAIL(diagnostic, kInputShape,
                       "input '{}' has shape {}, but the model needs size {} in dimension {}", name,
                       shape, range.min(), dimension);
  }
  const Status status =
      TALLOW_FAIL(diagnostic, kInputShape,
                  "input '{}' has shape {}, but dimension {} is outside its range"  //
                  TALLOW_CAUSE("the model was exported for sizes from {}"),
                  name, shape, dimension, range.min());
#ifndef TALLOW_NO_MESSAGES
  if (range.max() >= 0) diagnostic.Append(" to {}", range.max());
  if (range.step() > 1) diagnostic.Append(" in steps of {}", range.step());
  diagnostic.Append(TALLOW_FIX("pad or cut the input, or export with a wider range"));
#endif
  return status;
}

}  // namespace

Status CheckInputCount(const schema::Method& method, size_t count, Diagnostic& diagnostic) {
  if (count == method.inputs()->size()) return {};
  const Status status =
      TALLOW_FAIL(diagnostic, kBadCall,
                  "method '{}' takes {} input(s), but was given {}"  //
                  TALLOW_CAUSE("a model takes the inputs that it was exported with")
                      TALLOW_FIX("pass these, in order:"),
                  method.name()->c_str(), method.inputs()->size(), count);
#ifndef TALLOW_NO_MESSAGES
  for (const schema::Input* input : *method.inputs()) {
    diagnostic.Append(" {}", input->name()->c_str());
  }
#endif
  return status;
}

Status CheckInput(const schema::Method& method, uint32_t index, const Tensor& tensor,
                  Diagnostic& diagnostic) {
  const schema::Input& input = *method.inputs()->Get(index);
  const auto type = static_cast<DType>(method.values()->Get(index)->type());
  const char* name = input.name()->c_str();
  if (tensor.type != type) {
    return TALLOW_FAIL(diagnostic, kInputType, "input '{}' has type {}, but the model needs {}",
                       name, tensor.type, type);
  }
  if (tensor.rank() != static_cast<int>(input.ranges()->size())) {
    return TALLOW_FAIL(diagnostic, kInputShape,
                       "input '{}' has shape {}, but the model needs {} dimension(s)"  //
                       TALLOW_CAUSE("a dimension, often the batch, is missing or extra")
                           TALLOW_FIX("reshape the input; tallow inspect shows the shape"),
                       name, tensor.shape, input.ranges()->size());
  }
  for (int dimension = 0; dimension < tensor.rank(); ++dimension) {
    const schema::Range& range = *input.ranges()->Get(dimension);
    const int64_t size = tensor.shape[dimension];
    if (size < range.min() || (range.max() >= 0 && size > range.max()) ||
        (size - range.min()) % range.step() != 0) {
      return RefuseSize(input, tensor.shape, dimension, diagnostic);
    }
  }
  if (!IsValidShape(tensor.shape, type)) {
    return TALLOW_FAIL(diagnostic, kBadCall, "input '{}' has the impossible shape {}", name,
                       tensor.shape);
  }
  return {};
}

Status RefuseSharedMemory(const schema::Method& method, uint32_t written, uint32_t other,
                          Diagnostic& diagnostic) {
  return TALLOW_FAIL(
      diagnostic, kBadCall,
      "the model writes to input '{}', whose elements share memory with those of '{}'"  //
      TALLOW_CAUSE("it was exported for inputs whose elements lie apart") TALLOW_FIX("pass a copy"),
      method.inputs()->Get(written)->name()->c_str(), method.inputs()->Get(other)->name()->c_str());
}

Status CheckTiedSizes(const schema::Method& method, Span<const Tensor> inputs, const int64_t* sizes,
                      Diagnostic& diagnostic) {
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    const schema::Input& input = *method.inputs()->Get(i);
    for (int dimension = 0; dimension < inputs[i].rank(); ++dimension) {
      const int64_t needed = sizes[method.values()->Get(i)->shape()->Get(dimension)];
      if (inputs[i].shape[dimension] == needed) continue;
      return TALLOW_FAIL(diagnostic, kInputShape,
                         "input '{}' has shape {}, but the model needs size {} in dimension {}"  //
                         TALLOW_CAUSE("it was exported with that size tied to {}")
                             TALLOW_FIX("make the sizes agree, or export them as separate Dims"),
                         input.name()->c_str(), inputs[i].shape, needed, dimension,
                         input.size_names()->Get(dimension)->c_str());
    }
  }
  return {};
}

}  // namespace tallow
