#include "api/session.h"

#include <cstdlib>
#include <cstring>

#include "api/overlap.h"
#include "runtime/executor/input_checks.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/system.h"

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

bool IsUsableInPlace(const tallow_tensor& given, const Tensor& tensor, size_t padding) {
  const ops::Strided own = LayoutOf(given, tensor);
  const ops::Strided contiguous = ops::Contiguous(tensor);
  return std::equal(own.strides, own.strides + kMaxRank, contiguous.strides) &&
         given.data != nullptr &&
         reinterpret_cast<uintptr_t>(given.data) % ElementBytes(tensor.type) == 0 &&
         (padding == 0 || given.capacity >= tensor.bytes() + padding);
}

bool LacksData(const tallow_tensor& given, const Tensor& tensor) {
  return (given.data == nullptr && tensor.count() > 0) ||
         (given.strides == nullptr && given.capacity != 0 && given.capacity < tensor.bytes());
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

const char* RequestedBody() {
  const char* name = std::getenv("TALLOW_BODY");
  return name != nullptr && *name != '\0' ? name : nullptr;
}

Status Session::Start(int threads, Diagnostic& diagnostic, const Session* partner) {
  if (partner != nullptr) {
    threads_.Share(partner->threads_);
  } else {
    TALLOW_TRY(threads_.Start(threads, diagnostic));
  }
  return Explain(Create(diagnostic), diagnostic);
}

Status Session::Explain(Status status, Diagnostic& diagnostic) {
  if (!budget_.TakeRefusal() || status.ok()) return status;
  const Diagnostic first = diagnostic;
  status =
      TALLOW_FAIL(diagnostic, kOutOfMemory,
                  "the model needs more than the executor's memory limit of {} bytes"  //
                  TALLOW_CAUSE("the limit covers tensors, state, packed weights and new outputs")
                      TALLOW_FIX("raise the limit, or use smaller inputs"),
                  budget_.limit());
  for (const char* mark : {"\n  at: ", "\n  after: "}) {
    if (const char* origin = std::strstr(first.text(), mark)) diagnostic.Append("{}", origin);
  }
  return status;
}

Status Session::Create(Diagnostic& diagnostic) {
  size_t inputs = 0;
  size_t outputs = 0;
  for (const schema::Method* method : *program_.root().methods()) {
    inputs = std::max<size_t>(inputs, method->inputs()->size());
    outputs = std::max<size_t>(outputs, method->outputs()->size());
  }
  TALLOW_TRY(tensors_.Reset(budget_, inputs, diagnostic));
  TALLOW_TRY(input_slots_.Reset(budget_, inputs, diagnostic));
  TALLOW_TRY(output_slots_.Reset(budget_, outputs, diagnostic));
  return device_.Open(budget_, {&threads_, this, {}, &budget_, body_, ZeroLazily, &cancelled_},
                      diagnostic, &executor_);
}

Status Session::Run(const char* method, Span<const tallow_tensor> inputs,
                    Span<tallow_tensor> outputs, Diagnostic& diagnostic,
                    FunctionRef<Status()> check_model) {
  TALLOW_TRY(check_model());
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
  cancelled_.store(false, std::memory_order_relaxed);
  inputs_ = inputs;
  outputs_ = outputs;
  Status status = Explain(RunAlone(index, diagnostic), diagnostic);
  threads_.EndRun();
  if (status.ok()) status = check_model();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const size_t allocated = std::exchange(output_slots_[i].allocated_bytes, 0);
    budget_.Refund(allocated);
    if (allocated > 0 && !status.ok()) {
      allocator_.Free(std::exchange(outputs[i].data, nullptr));
      outputs[i].capacity = 0;
    }
  }
  if (status.error() == Error::kOutOfMemory) FreeCopies();
  is_busy_.store(false, std::memory_order_release);
  return status;
}

void Session::FreeCopies() {
  for (Slot& slot : input_slots_) slot.copy.Clear();
  for (Slot& slot : output_slots_) slot.copy.Clear();
}

Status Session::BetweenRuns(Diagnostic& diagnostic, FunctionRef<Status(const States&)> function) {
  if (is_busy_.exchange(true, std::memory_order_acquire)) return RefuseBusy(diagnostic);
  const Status status = function({program_, *executor_, diagnostic});
  is_busy_.store(false, std::memory_order_release);
  return status;
}

Status Session::Reset(Diagnostic& diagnostic) {
  return BetweenRuns(diagnostic, [&](const States&) { return device_.Reset(diagnostic); });
}

Status Session::DescribeDevice(tallow_device_info& info, Diagnostic& diagnostic) {
  return BetweenRuns(diagnostic, [&](const States&) {
    info = device_.Describe();
    return Status();
  });
}

Status Session::Trim(Diagnostic& diagnostic) {
  return BetweenRuns(diagnostic, [&](const States&) {
    executor_->Trim();
    FreeCopies();
    os::ReturnFreeMemory();
    return Status();
  });
}

Status Session::GetState(const char* name, tallow_tensor& tensor, Diagnostic& diagnostic) {
  return BetweenRuns(diagnostic, [&](const States& states) {
    Tensor state;
    TALLOW_TRY(states.Find(name, &state));
    TALLOW_TRY(states.Fetch({state.as<uint8_t>(), state.bytes()}));
    tallow_tensor copy = ExportTensor(state);
    if (tensor.data == nullptr) {
      TALLOW_TRY(AllocateElements(allocator_, copy.capacity, 1, diagnostic, &copy.data));
    } else if (tensor.capacity >= state.bytes()) {
      copy.data = tensor.data;
      copy.capacity = tensor.capacity;
    } else {
      return TALLOW_FAIL(diagnostic, kBadCall, "the state '{}' needs {} bytes, and has room for {}",
                         name, state.bytes(), tensor.capacity);
    }
    std::memcpy(copy.data, state.data, tensor.data == nullptr ? copy.capacity : state.bytes());
    tensor = copy;
    return Status();
  });
}

Status Session::SetState(const char* name, const tallow_tensor& tensor, Diagnostic& diagnostic) {
  return BetweenRuns(diagnostic, [&](const States& states) {
    Tensor state;
    Tensor given;
    TALLOW_TRY(states.Find(name, &state));
    TALLOW_TRY(ImportTensor(tensor, diagnostic, &given));
    if (given.type != state.type) {
      return TALLOW_FAIL(diagnostic, kInputType, "the state '{}' is {}, and was given {}", name,
                         state.type, given.type);
    }
    if (given.shape != state.shape) {
      return TALLOW_FAIL(diagnostic, kInputShape,
                         "the state '{}' has the shape {}, and was given {}"  //
                         TALLOW_CAUSE("state keeps the shape that it was compiled with")
                             TALLOW_FIX("pad it to that shape, or compile the model for this one"),
                         name, state.shape, given.shape);
    }
    if (LacksData(tensor, given))
      return TALLOW_FAIL(diagnostic, kBadCall, "the data for '{}' is null or too short", name);
    ops::CopyStrided(state.shape, ops::Contiguous(state), LayoutOf(tensor, given),
                     ElementBytes(state.type));
    states.NoteSet({state.as<uint8_t>(), state.bytes()});
    return Status();
  });
}

Status Session::SaveState(const char* path, const Span<const char* const>* names,
                          Diagnostic& diagnostic) {
  return BetweenRuns(diagnostic, [&](const States& states) { return states.Save(path, names); });
}

Status Session::LoadState(const char* path, Diagnostic& diagnostic) {
  MappedFile file;
  TALLOW_TRY(file.Open(path, diagnostic));
  return BetweenRuns(diagnostic, [&](const States& states) { return states.Load(file, path); });
}

Status Session::RunAlone(uint32_t method, Diagnostic& diagnostic) {
  const schema::Method& description = *program_.root().methods()->Get(method);
  TALLOW_TRY(threads_.Revive(diagnostic));
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    TALLOW_TRY(ImportTensor(inputs_[i], diagnostic, &tensors_[i]));
    // Before the copy, which trusts the type and the shape.
    TALLOW_TRY(CheckInput(description, i, tensors_[i], diagnostic));
  }
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    if (description.inputs()->Get(i)->mutated()) TALLOW_TRY(CheckApart(description, i, diagnostic));
  }
  const Span<const Tensor> inputs = {tensors_.data(), inputs_.size()};
  TALLOW_TRY(
      device_.Run(method, inputs, [&] { return StageInputs(method, diagnostic); }, diagnostic));
  CopyBack(method);
  return {};
}

Status Session::StageInputs(uint32_t method, Diagnostic& diagnostic) {
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    tensors_[i].data = inputs_[i].data;
    TALLOW_TRY(Stage(i, executor_->input_padding(method), diagnostic));
  }
  return {};
}

Status Session::CheckApart(const schema::Method& method, uint32_t written,
                           Diagnostic& diagnostic) const {
  const Tensor& tensor = tensors_[written];
  if (tensor.data == nullptr) return {};  // Stage refuses it
  const ops::Strided layout = LayoutOf(inputs_[written], tensor);
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    if (i == written ? RepeatsElements(tensor, layout)
                     : ShareMemory(tensor, layout, tensors_[i], LayoutOf(inputs_[i], tensors_[i])))
      return RefuseSharedMemory(method, written, i, diagnostic);
  }
  return {};
}

Status Session::Stage(size_t index, size_t padding, Diagnostic& diagnostic) {
  const tallow_tensor& given = inputs_[index];
  Tensor& tensor = tensors_[index];
  Slot& slot = input_slots_[index];
  if (given.data == nullptr && tensor.count() > 0) {
    return TALLOW_FAIL(diagnostic, kBadCall, "the data of input {} is null", index);
  }
  if (LacksData(given, tensor)) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "input {} has a capacity of {} bytes, but {} {} needs {}", index,
                       given.capacity, tensor.type, tensor.shape, tensor.bytes());
  }
  slot.is_copied = !IsUsableInPlace(given, tensor, padding);
  if (!slot.is_copied) return {};
  TALLOW_TRY(slot.copy.Reserve(budget_, tensor.bytes() + kTensorPadding, diagnostic));
  tensor.data = slot.copy.data();
  ops::CopyStrided(tensor.shape, ops::Contiguous(tensor), LayoutOf(given, tensor),
                   ElementBytes(tensor.type));
  return {};
}

bool Session::OverlapsInput(const void* data, size_t bytes) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (Overlap(data, bytes, tensors_[i].data, tensors_[i].bytes())) return true;
  }
  return false;
}

Status Session::Provide(uint32_t index, const Tensor& tensor, Diagnostic& diagnostic,
                        void** memory) {
  tallow_tensor& output = outputs_[index];
  Slot& slot = output_slots_[index];
  const tallow_tensor given = std::exchange(output, ExportTensor(tensor));
  output.data = given.data;
  slot.is_copied = false;
  if (given.data == nullptr) {
    if (!budget_.Charge(output.capacity))
      return TALLOW_FAIL(diagnostic, kOutOfMemory, "cannot allocate {} bytes", output.capacity);
    slot.allocated_bytes = output.capacity;
    TALLOW_TRY(AllocateElements(allocator_, output.capacity, 1, diagnostic, &output.data));
    std::memset(static_cast<uint8_t*>(output.data) + tensor.bytes(), 0, kTensorPadding);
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
  const auto overlaps = [&](const tallow_tensor& other) {
    return &other != &output && Overlap(output.data, tensor.bytes(), other.data, other.capacity);
  };
  slot.is_copied = !IsUsableInPlace(output, tensor, kTensorPadding) ||
                   OverlapsInput(output.data, tensor.bytes()) ||
                   std::any_of(outputs_.begin(), outputs_.end(), overlaps);
  if (slot.is_copied)
    TALLOW_TRY(slot.copy.Reserve(budget_, tensor.bytes() + kTensorPadding, diagnostic));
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
