// Fits a method to new shapes. All that the verifier could not check without them is checked here,
// so that a run needs no checks.
#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/input_checks.h"
#include "runtime/executor/plan.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow {
namespace {

using schema::BufferKind;
using schema::InstructionKind;

Status RefuseLayout(Diagnostic& diagnostic) {
  return TALLOW_FAIL(diagnostic, kDamagedFile,
                     "a tensor of the model lies outside its memory, or over another");
}

}  // namespace

Status Plan::Initialize(Resources& resources, uint32_t body, Diagnostic& diagnostic) {
  const schema::Program& root = resources.program.root();
  Allocator& allocator = resources.allocator;
  resources_ = &resources;
  method_ = resources.program.file().body(body).code;
  body_ = body;
  TALLOW_TRY(sizes_.Reset(allocator, method_->sizes()->size(), diagnostic));
  TALLOW_TRY(blocks_.Reset(allocator, method_->buffers()->size(), diagnostic));
  TALLOW_TRY(tensors_.Reset(allocator, method_->values()->size(), diagnostic));
  TALLOW_TRY(steps_.Reset(allocator, method_->instructions()->size(), diagnostic));
  TALLOW_TRY(stages_.Reset(allocator, method_->stages()->size(), diagnostic));
  frame_ = {tensors_.data(), sizes_.data(), &diagnostic, resources.options.threads};
  frame_.budget = resources.options.budget;

  for (uint32_t i = 0; i < stages_.size(); ++i) {
    if (i > 0) stages_[i].begin = stages_[i - 1].end;
    stages_[i].end = StageBounds(*method_->stages()->Get(i));
    TALLOW_TRY(ListMovableValues(stages_[i]));
  }
  for (uint32_t i = 0; i < steps_.size(); ++i) {
    const schema::Instruction& instruction = *method_->instructions()->Get(i);
    steps_[i].call = {&frame_, View(instruction.inputs()), View(instruction.outputs()),
                      View(instruction.ints()), View(instruction.floats())};
    if (kIsFirmware || instruction.kind() != InstructionKind::Delegate) continue;
    for (const uint32_t id : steps_[i].call.input_ids) {
      const uint32_t buffer = method_->values()->Get(id)->buffer();
      reads_past_inputs_ |= method_->buffers()->Get(buffer)->kind() == BufferKind::Input;
    }
    const schema::Blob& blob = *root.blobs()->Get(instruction.target());
    Owned<BackendSession>& session = resources.sessions[blob.backend()];
    if (session == nullptr)
      TALLOW_TRY(resources.program.store(blob.backend())
                     .OpenSession(allocator, resources.options.threads, diagnostic, &session));
    TALLOW_TRY(session->Instantiate(View(blob.data()), diagnostic, &steps_[i].delegate));
  }

  if (!resources.has_fixed_arena()) return skyline_.Reset(allocator, steps_.size() + 1, diagnostic);
  if (method_->fixed_arena_bytes() >= 0) return {};
  return TALLOW_FAIL(diagnostic, kUnsupportedModel,
                     "method '{}' cannot run in a fixed arena"  //
                     TALLOW_CAUSE("one of its sizes has no upper bound")
                         TALLOW_FIX("export with a max for every Dim"),
                     method_->name()->c_str());
}

bool Plan::IsMovable(const schema::Buffer& buffer) const {
  return buffer.kind() == BufferKind::Input ||
         (buffer.kind() == BufferKind::Output && resources_->options.outputs != nullptr);
}

bool Plan::IsInArena(const schema::Buffer& buffer) const {
  return buffer.kind() <= BufferKind::Output && !IsMovable(buffer);
}

Array<uint8_t>& Plan::GrowingArenaOf(Stage& stage) const {
  return &stage == stages_.begin() ? resources_->arena : stage.arena;
}

uint8_t* Plan::ArenaOf(Stage& stage) const {
  return resources_->has_fixed_arena() ? resources_->options.fixed_arena.data()
                                       : GrowingArenaOf(stage).data();
}

Status Plan::ListMovableValues(Stage& stage) {
  const auto is_movable = [&](uint32_t id) {
    return IsMovable(*method_->buffers()->Get(method_->values()->Get(id)->buffer()));
  };
  size_t count = 0;
  for (uint32_t id = stage.begin.values; id < stage.end.values; ++id) count += is_movable(id);
  TALLOW_TRY(stage.movable.Reset(resources_->allocator, count, diagnostic()));
  for (uint32_t id = stage.begin.values; id < stage.end.values; ++id) {
    if (is_movable(id)) stage.movable[--count] = id;
  }
  return {};
}

Status Plan::Prepare(uint32_t index) {
  Stage& stage = stages_[index];
  frame_.cancelled = nullptr;  // weights that are packed now are kept, and must be whole
  if (has_skipped_) TALLOW_TRY(CheckOperandsExist(stage));
  TALLOW_TRY(EvaluateSizes(index));
  TALLOW_TRY(PlaceBuffers(stage));
  const uint64_t buffers_end = StackBuffers(stage);
  TALLOW_TRY(CheckCancelled());
  TALLOW_TRY(PlaceValues(stage));
  uint64_t scratch_end = 0;
  // If the arena cannot be had, the instruction that asks most of it is named.
  uint64_t most_bytes = 0;
  uint32_t greediest = 0;
  for (uint32_t i = stage.begin.instructions; i < stage.end.instructions; ++i) {
    TALLOW_TRY(CheckCancelled());
    frame_.scratch_bytes = 0;
    TALLOW_TRY(Locate(PrepareStep(i), i));
    // An instruction's scratch lies on top of the buffers that live while it runs.
    steps_[i].scratch_offset =
        resources_->has_fixed_arena() ? FixedScratchOffset(*method_) : skyline_.Height(i, i);
    frame_.scratch_bytes = std::min<uint64_t>(frame_.scratch_bytes, INT64_MAX / 2);
    TALLOW_TRY(CheckOverlaps(stage, steps_[i]));
    if (!kIsFirmware) {
      uint64_t bytes = frame_.scratch_bytes;
      for (const uint32_t id : steps_[i].call.output_ids) {
        const bool is_own =
            IsInArena(*method_->buffers()->Get(method_->values()->Get(id)->buffer()));
        bytes += is_own ? tensors_[id].bytes() : 0;
      }
      if (bytes > most_bytes) greediest = i;
      most_bytes = std::max(most_bytes, bytes);
    }
    if (frame_.scratch_bytes == 0) continue;
    scratch_end = std::max(scratch_end, steps_[i].scratch_offset + frame_.scratch_bytes);
  }
  const Status status = BindArena(stage, std::max(buffers_end, scratch_end) + kTensorPadding);
  return most_bytes > 0 ? Locate(status, greediest) : status;
}

Status Plan::CheckOperandsExist(const Stage& stage) const {
  for (uint32_t i = stage.begin.values; i < stage.end.values; ++i)
    TALLOW_TRY(CheckNotSkipped(method_->values()->Get(i)->buffer(), &StageBounds::buffers));
  for (uint32_t i = stage.begin.instructions; i < stage.end.instructions; ++i) {
    for (const auto ids : {steps_[i].call.input_ids, steps_[i].call.output_ids}) {
      for (const uint32_t id : ids) TALLOW_TRY(CheckNotSkipped(id, &StageBounds::values));
    }
  }
  return {};
}

Status Plan::EvaluateSizes(uint32_t index) {
  bool defined = true;
  for (uint32_t i = stages_[index].begin.sizes; i < stages_[index].end.sizes; ++i)
    defined &= EvaluateSize(*method_, i, sizes_.data());
  if (index == 0) TALLOW_TRY(CheckTiedSizes(*method_, inputs_, sizes_.data(), diagnostic()));
  for (const schema::Guard* guard : *method_->stages()->Get(index)->guards()) {
    if (sizes_[guard->condition()] != 0) continue;
    return TALLOW_FAIL(diagnostic(), kInputShape,
                       "the inputs break the model's condition {}"  //
                       TALLOW_CAUSE("PyTorch assumed it when it exported the model")
                           TALLOW_FIX("change the inputs, or export with examples like them"),
                       guard->text()->c_str());
  }
  if (defined) return {};
  return TALLOW_FAIL(diagnostic(), kBadOperands, "a size overflows or is divided by zero");
}

Status Plan::PlaceBuffers(Stage& stage) {
  const Container& container = resources_->program.file().container();
  for (uint32_t i = stage.begin.buffers; i < stage.end.buffers; ++i) {
    const schema::Buffer& buffer = *method_->buffers()->Get(i);
    const int64_t bytes = sizes_[buffer.bytes()];
    if (!kIsFirmware) TALLOW_TRY(CheckAddressable(bytes, diagnostic()));
    if (bytes < 0 || bytes > kMaxTensorBytes) {
      return TALLOW_FAIL(diagnostic(), kBadOperands, "a tensor would have {} bytes", bytes);
    }
    const auto index = static_cast<size_t>(buffer.location());
    Bytes memory;
    uint64_t offset = 0;
    switch (buffer.kind()) {
      case BufferKind::Input:
        blocks_[i] = {nullptr, inputs_[index].bytes()};
        continue;
      case BufferKind::State:
        memory = {resources_->states[index].data(),
                  resources_->states[index].size() - kTensorPadding};
        break;
      case BufferKind::Weight:
      case BufferKind::WideConstant:
        memory =
            container.sections[buffer.kind() == BufferKind::Weight ? schema::kWeightSection
                                                                   : schema::kWideConstantSection];
        offset = buffer.location();
        break;
      default:
        blocks_[i] = {nullptr, static_cast<uint64_t>(bytes)};
        continue;
    }
    if (!FitsWithin(offset, bytes, memory.size())) return RefuseLayout(diagnostic());
    // The verifier has shown that no instruction writes to a constant.
    blocks_[i] = {const_cast<uint8_t*>(memory.data()) + offset, static_cast<uint64_t>(bytes)};
  }
  return {};
}

// Each buffer is stacked on those placed before it that live at the same time. That cannot overlap
// for any sizes, and the compiler has chosen an order that packs well. Gives the height.
uint64_t Plan::StackBuffers(const Stage& stage) {
  constexpr uint64_t kTooHigh = uint64_t{1} << 62;  // no allocation succeeds, and no sum overflows
  uint64_t height = 0;
  if (!resources_->has_fixed_arena()) skyline_.Clear();
  for (uint32_t i = stage.begin.buffers; i < stage.end.buffers && !resources_->cancelled(); ++i) {
    const schema::Buffer& buffer = *method_->buffers()->Get(i);
    if (!IsInArena(buffer)) continue;
    Block& block = blocks_[i];
    block.offset = std::min(buffer.location(), kTooHigh);
    if (!resources_->has_fixed_arena()) {
      block.offset = std::min(skyline_.Height(buffer.first_use(), buffer.last_use()), kTooHigh);
      skyline_.Raise(buffer.first_use(), buffer.last_use(),
                     RoundUp(block.offset + block.bytes, kDataAlignment));
    }
    height = std::max(height, block.offset + block.bytes);
  }
  return height;
}

// Makes sure of the arena's size, and gives the values in the arena their addresses.
Status Plan::BindArena(Stage& stage, uint64_t bytes) {
  if (!resources_->has_fixed_arena()) {
    TALLOW_TRY(GrowingArenaOf(stage).Reserve(resources_->allocator, bytes, diagnostic()));
  } else if (bytes > resources_->options.fixed_arena.size()) {
    return TALLOW_FAIL(diagnostic(), kOutOfMemory, "these inputs need an arena of {} bytes", bytes);
  }
  for (uint32_t i = stage.begin.buffers; i < stage.end.buffers; ++i) {
    if (IsInArena(*method_->buffers()->Get(i))) {
      blocks_[i].data = ArenaOf(stage) + blocks_[i].offset;
    }
  }
  for (uint32_t i = stage.begin.values; i < stage.end.values; ++i) {
    const schema::Value& value = *method_->values()->Get(i);
    if (IsInArena(*method_->buffers()->Get(value.buffer()))) {
      tensors_[i].data = blocks_[value.buffer()].data + sizes_[value.offset()];
    }
  }
  prepared_arena_ = resources_->arena.data();
  prepared_arena_bytes_ = resources_->arena.size();
  return {};
}

Status Plan::PlaceValues(const Stage& stage) {
  for (uint32_t i = stage.begin.values; i < stage.end.values; ++i) {
    const schema::Value& value = *method_->values()->Get(i);
    Tensor& tensor = tensors_[i];
    tensor.type = static_cast<DType>(value.type());
    tensor.shape = {};
    for (const uint32_t size : *value.shape()) tensor.shape.Append(sizes_[size]);
    if (!IsValidShape(tensor.shape, tensor.type)) {
      return TALLOW_FAIL(diagnostic(), kBadOperands, "a tensor would have the shape {}",
                         tensor.shape);
    }
    const schema::Buffer& buffer = *method_->buffers()->Get(value.buffer());
    const Block& block = blocks_[value.buffer()];
    const auto offset = static_cast<uint64_t>(sizes_[value.offset()]);
    if (!FitsWithin(offset, tensor.bytes(), block.bytes)) return RefuseLayout(diagnostic());
    // Memory that the caller supplies is only as aligned as its own elements.
    uint64_t alignment = reinterpret_cast<uintptr_t>(block.data) | block.offset;
    if (buffer.kind() == BufferKind::Input) {
      alignment = ElementBytes(inputs_[static_cast<size_t>(buffer.location())].type);
    } else if (buffer.kind() == BufferKind::Output) {
      TALLOW_TRY(CheckCancelled());
      const Tensor* owner = FindOutput(value.buffer(), i);
      if (owner == nullptr || owner->bytes() != block.bytes) return RefuseLayout(diagnostic());
      alignment |= ElementBytes(owner->type);
    }
    if ((alignment | offset) % ElementBytes(tensor.type) != 0) return RefuseLayout(diagnostic());
    tensor.data = IsMovable(buffer) || IsInArena(buffer) ? nullptr : block.data + offset;
  }
  return {};
}

// The output that a buffer holds. The compiler lists it before the buffer's other values.
const Tensor* Plan::FindOutput(uint32_t buffer, uint32_t last_value) const {
  const Tensor* found = nullptr;
  for (const schema::Output* output : *method_->outputs()) {
    if (method_->values()->Get(output->value())->buffer() != buffer) continue;
    if (found != nullptr || output->value() > last_value) return nullptr;
    found = &tensors_[output->value()];
  }
  return found;
}

// Memory 0 is the arena that the stage's scratch lies in.
Plan::Region Plan::RegionOf(const Stage& stage, uint32_t id) const {
  const schema::Value& value = *method_->values()->Get(id);
  const schema::Buffer& buffer = *method_->buffers()->Get(value.buffer());
  const auto offset = static_cast<uint64_t>(sizes_[value.offset()]);
  const uint64_t begin = blocks_[value.buffer()].offset + offset;
  uint64_t memory = uint64_t{value.buffer()} << 8 | 0xff;  // an output, or a constant
  if (buffer.kind() == BufferKind::Input || buffer.kind() == BufferKind::State) {
    memory = buffer.location() << 8 | static_cast<uint8_t>(buffer.kind());
  } else if (IsInArena(buffer)) {
    const Stage* home =
        resources_->has_fixed_arena()
            ? &stage
            : std::partition_point(stages_.begin(), stages_.end(), [&](const Stage& other) {
                return other.end.buffers <= value.buffer();
              });
    memory = static_cast<uint64_t>(&stage - home) << 8;
  }
  return {memory, begin, begin + tensors_[id].bytes()};
}

// A kernel checks its indices and then trusts them, so no file may make it write over them.
Status Plan::CheckOverlaps(const Stage& stage, const Step& step) const {
  const KernelContext& call = step.call;

  const Region scratch = {0, step.scratch_offset, step.scratch_offset + frame_.scratch_bytes};
  for (const uint32_t id : call.input_ids) {
    if (RegionOf(stage, id).Overlaps(scratch)) return RefuseLayout(diagnostic());
  }
  for (size_t o = 0; o < call.output_count(); ++o) {
    TALLOW_TRY(CheckCancelled());
    const Region output = RegionOf(stage, call.output_ids[o]);
    bool overlaps = output.Overlaps(scratch);
    for (size_t other = 0; other < o; ++other)
      overlaps |= output.Overlaps(RegionOf(stage, call.output_ids[other]));
    const bool reads_first =
        !kIsFirmware && step.delegate != nullptr && step.delegate->MayOverwriteInputs();
    for (size_t i = 0; i < call.input_count() && !reads_first; ++i) {
      const Region input = RegionOf(stage, call.input_ids[i]);
      const bool may_be_same = call.op != nullptr && call.op->MayOverwrite(i);
      overlaps |= output.Overlaps(input) &&
                  !(may_be_same && input.begin == output.begin && input.end == output.end);
    }
    if (overlaps) return RefuseLayout(diagnostic());
  }
  return {};
}

Status Plan::PrepareStep(uint32_t index) {
  const schema::Instruction& instruction = *method_->instructions()->Get(index);
  Step& step = steps_[index];
  if (step.delegate != nullptr) return step.delegate->Prepare(step.call);
  if (instruction.kind() != InstructionKind::Kernel) return {};
  const Operator& op = resources_->program.op(instruction.target());
  step.call.op = &op;
  TALLOW_TRY(CheckCall(op, step.call));
  const Program& program = resources_->program;
  return ChooseKernel(program.registry().fast_kernels, program.packed_store(), step.call,
                      &step.run);
}

}  // namespace tallow
