#include "bindings/c/session.h"

#include <cstring>

#include "kernels/portable/strided.h"
#include "runtime/executor/input_checks.h"

namespace tallow {
namespace {

static_assert(TALLOW_MAX_RANK == kMaxRank && TALLOW_PADDING == kTensorPadding);
static_assert(TALLOW_BOOL == static_cast<int>(DType::kBool) &&
              TALLOW_INT64 == static_cast<int>(DType::kInt64));

// The caller's memory, with the shape and type of `tensor`.
ops::Strided LayoutOf(const tallow_tensor& given, const Tensor& tensor) {
  ops::Strided layout = ops::Contiguous(tensor);
  layout.data = static_cast<uint8_t*>(given.data);
  for (int i = 0; given.strides != nullptr && i < tensor.rank(); ++i) {
    if (tensor.shape[i] != 1) layout.strides[i] = given.strides[i] * ElementBytes(tensor.type);
  }
  return layout;
}

bool IsUsableInPlace(const tallow_tensor& given, const Tensor& tensor) {
  const ops::Strided own = LayoutOf(given, tensor);
  const ops::Strided contiguous = ops::Contiguous(tensor);
  return std::equal(own.strides, own.strides + kMaxRank, contiguous.strides) &&
         given.data != nullptr &&
         reinterpret_cast<uintptr_t>(given.data) % ElementBytes(tensor.type) == 0 &&
         given.capacity >= tensor.bytes() + kTensorPadding;
}

Status RefuseBusy(Diagnostic& diagnostic) {
  return TALLOW_FAIL(diagnostic, kBusy, "the executor is already running");
}

}  // namespace

Status ImportTensor(const tallow_tensor& from, Diagnostic& diagnostic, Tensor* to) {
  if (from.type < 0 || from.type >= kTypeCount || from.rank < 0 || from.rank > kMaxRank) {
    return TALLOW_FAIL(diagnostic, kBadCall, "a tensor has the impossible type {} or rank {}",
                       from.type, from.rank);
  }
  *to = {from.data, static_cast<DType>(from.type), {}};
  for (int i = 0; i < from.rank; ++i) to->shape.Append(from.sizes[i]);
  if (IsValidShape(to->shape, to->type)) return {};
  return TALLOW_FAIL(diagnostic, kBadCall, "a tensor has the impossible shape {}", to->shape);
}

tallow_tensor ExportTensor(const Tensor& tensor) {
  tallow_tensor result = {tensor.data,
                          tensor.bytes() + kTensorPadding,
                          static_cast<int32_t>(tensor.type),
                          tensor.rank(),
                          {},
                          nullptr};
  std::copy(tensor.shape.begin(), tensor.shape.end(), result.sizes);
  return result;
}

Status Session::Start(int threads, Diagnostic& diagnostic, const Session* partner) {
  if (partner != nullptr) {
    threads_.Share(partner->threads_);
  } else {
    TALLOW_TRY(threads_.Start(threads, diagnostic));
  }
  size_t inputs = 0;
  size_t outputs = 0;
  for (const schema::Method* method : *program_.root().methods()) {
    inputs = std::max<size_t>(inputs, method->inputs()->size());
    outputs = std::max<size_t>(outputs, method->outputs()->size());
  }
  TALLOW_TRY(tensors_.Reset(allocator_, inputs, diagnostic));
  TALLOW_TRY(input_slots_.Reset(allocator_, inputs, diagnostic));
  TALLOW_TRY(output_slots_.Reset(allocator_, outputs, diagnostic));
  return Executor::Create(program_, allocator_, {&threads_, this}, diagnostic, &executor_);
}

Status Session::Run(const char* method, Span<const tallow_tensor> inputs,
                    Span<tallow_tensor> outputs, Diagnostic& diagnostic) {
  uint32_t index = 0;
  TALLOW_TRY(program_.file().FindMethod(method, diagnostic, &index));
  const schema::Method& description = *program_.root().methods()->Get(index);
  TALLOW_TRY(CheckInputCount(description, inputs.size(), diagnostic));
  if (outputs.size() != description.outputs()->size()) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "method '{}' gives {} output(s), but there is room for {}", method,
                       description.outputs()->size(), outputs.size());
  }
  if (is_busy_.exchange(true, std::memory_order_acquire)) return RefuseBusy(diagnostic);
  inputs_ = inputs;
  outputs_ = outputs;
  const Status status = RunAlone(index, diagnostic);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::exchange(output_slots_[i].is_allocated, false) && !status.ok()) {
      allocator_.Free(std::exchange(outputs[i].data, nullptr));
      outputs[i].capacity = 0;
    }
  }
  is_busy_.store(false, std::memory_order_release);
  return status;
}

Status Session::Reset(Diagnostic& diagnostic) {
  if (is_busy_.exchange(true, std::memory_order_acquire)) return RefuseBusy(diagnostic);
  executor_->Reset();
  is_busy_.store(false, std::memory_order_release);
  return {};
}

Status Session::RunAlone(uint32_t method, Diagnostic& diagnostic) {
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    TALLOW_TRY(ImportTensor(inputs_[i], diagnostic, &tensors_[i]));
    // Before the copy, which trusts the type and the shape.
    TALLOW_TRY(CheckInput(*program_.root().methods()->Get(method), i, tensors_[i], diagnostic));
    TALLOW_TRY(Stage(i, diagnostic));
  }
  TALLOW_TRY(executor_->Run(method, {tensors_.data(), inputs_.size()}, diagnostic));
  CopyBack(method);
  return {};
}

Status Session::Stage(size_t index, Diagnostic& diagnostic) {
  const tallow_tensor& given = inputs_[index];
  Tensor& tensor = tensors_[index];
  Slot& slot = input_slots_[index];
  if (given.data == nullptr && tensor.count() > 0) {
    return TALLOW_FAIL(diagnostic, kBadCall, "the data of input {} is null", index);
  }
  if (given.strides == nullptr && given.capacity != 0 && given.capacity < tensor.bytes()) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "input {} has a capacity of {} bytes, but {} {} needs {}", index,
                       given.capacity, tensor.type, tensor.shape, tensor.bytes());
  }
  slot.is_copied = !IsUsableInPlace(given, tensor);
  if (!slot.is_copied) return {};
  TALLOW_TRY(slot.copy.Reserve(allocator_, tensor.bytes() + kTensorPadding, diagnostic));
  tensor.data = slot.copy.data();
  ops::CopyStrided(tensor.shape, ops::Contiguous(tensor), LayoutOf(given, tensor),
                   ElementBytes(tensor.type));
  return {};
}

bool Session::OverlapsInput(const tallow_tensor& output) const {
  const auto begin = reinterpret_cast<uintptr_t>(output.data);
  return std::any_of(tensors_.begin(), tensors_.begin() + inputs_.size(), [&](const Tensor& input) {
    const auto start = reinterpret_cast<uintptr_t>(input.data);
    return start < begin + output.capacity && begin < start + input.bytes();
  });
}

Status Session::Provide(uint32_t index, const Tensor& tensor, Diagnostic& diagnostic,
                        void** memory) {
  tallow_tensor& output = outputs_[index];
  Slot& slot = output_slots_[index];
  const tallow_tensor given = std::exchange(output, ExportTensor(tensor));
  output.data = given.data;
  slot.is_copied = false;
  if (given.data == nullptr) {
    TALLOW_TRY(AllocateElements(allocator_, output.capacity, 1, diagnostic, &output.data));
    std::memset(static_cast<uint8_t*>(output.data) + tensor.bytes(), 0, kTensorPadding);
    slot.is_allocated = true;
    *memory = output.data;
    return {};
  }
  output.capacity = given.capacity;
  if (given.capacity < tensor.bytes()) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "output {} has a capacity of {} bytes, but {} {} needs {}"  //
                       TALLOW_CAUSE("its memory was made for a smaller result") TALLOW_FIX(
                           "supply more, or set its data to null and Tallow allocates it"),
                       index, given.capacity, tensor.type, tensor.shape, tensor.bytes());
  }
  slot.is_copied = !IsUsableInPlace(output, tensor) || OverlapsInput(output);
  if (slot.is_copied)
    TALLOW_TRY(slot.copy.Reserve(allocator_, tensor.bytes() + kTensorPadding, diagnostic));
  *memory = slot.is_copied ? slot.copy.data() : output.data;
  return {};
}

void Session::CopyBack(uint32_t method) {
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    const Tensor& tensor = tensors_[i];
    if (!input_slots_[i].is_copied ||
        !program_.root().methods()->Get(method)->inputs()->Get(i)->mutated())
      continue;
    ops::CopyStrided(tensor.shape, LayoutOf(inputs_[i], tensor), ops::Contiguous(tensor),
                     ElementBytes(tensor.type));
  }
  for (uint32_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& result = executor_->output(method, i);
    if (output_slots_[i].is_copied) std::memcpy(outputs_[i].data, result.data, result.bytes());
  }
}

}  // namespace tallow
