#include "delegates/vulkan/lowering/lowering.h"

#include "delegates/vulkan/lowering/operators.h"
#include "delegates/vulkan/lowering/strided.h"
#include "kernels/operators.h"

namespace tallow::vulkan {
namespace {

constexpr int64_t kMostGroups = 65535;
constexpr size_t kMostDispatches = 1 << 17;
constexpr uint32_t kAbsent = 15;

int64_t Padded(int64_t bytes, int64_t unit) { return CeilDivide(bytes, unit) * unit; }

int64_t BytesMoved(const Launch& launch) {
  int64_t bytes = 0;
  for (const Reach& operand : launch.operands) bytes += operand.bytes();
  return launch.bytes >= 0 ? launch.bytes : bytes;
}

double WorkOf(const Launch& launch) {
  return launch.operations + kWorkPerByte * static_cast<double>(BytesMoved(launch));
}

}  // namespace

Plan Lower(const Partition& partition, const Capabilities& capabilities, bool narrows,
           const Trial* replayed) {
  return Lowering(partition, capabilities, replayed).Run(narrows);
}

Plan Lowering::Run(bool narrows) {
  refs_.resize(partition_.values.size());
  is_in_place_ = FindUpdatesInPlace(partition_);
  // After an overflow the run is repeated, which needs the state as it was.
  narrows &= capabilities_.stores_halves &&
             std::find(is_in_place_.begin(), is_in_place_.end(), true) == is_in_place_.end();
  is_narrow_ = narrows ? FindNarrowValues(partition_) : std::vector<bool>(refs_.size());
  PlaceInputs();
  for (node_ = 0; node_ < partition_.nodes.size(); ++node_) {
    if (HasWork(call())) LoweringOf (*call().op)(*this);
    Result();
  }
  --node_;
  PlaceOutputs();
  if (std::max({plan_.upload_bytes, plan_.download_bytes,
                static_cast<int64_t>(plan_.tables.size())}) > capabilities_.buffer_bytes)
    RefuseAsUnfit("its inputs or its outputs are larger than a buffer may be");
  PlaceBlocks(capabilities_, plan_);
  return std::move(plan_);
}

void Lowering::PlaceInputs() {
  for (uint32_t id = 0; id < partition_.input_count; ++id) {
    const Tensor& input = partition_.values[id];
    const bool is_kept = partition_.places[id].state >= 0;
    refs_[id] = is_kept ? StateRef(id) : Temporary(input.type, input.count());
    const auto bytes = static_cast<int64_t>(input.bytes());
    if (is_kept || bytes == 0) continue;
    plan_.uploads.push_back({id, {refs_[id].block, 0, bytes}, plan_.upload_bytes});
    plan_.upload_bytes += Padded(bytes, 16);
  }
}

// Last, so that no state changes before all that reads it has run.
void Lowering::PlaceOutputs() {
  plan_.download_bytes = Padded(sizeof(ErrorReport), 16);
  for (uint32_t id = partition_.input_count; id < partition_.places.size(); ++id) {
    const Tensor& output = partition_.values[id];
    const Ref& from = refs_[id];
    const auto bytes = static_cast<int64_t>(output.bytes());
    if (bytes == 0) continue;
    if (partition_.places[id].state < 0) {
      plan_.downloads.push_back({id, {from.block, from.offset, bytes}, plan_.download_bytes});
      plan_.download_bytes += Padded(bytes, 16);
    } else if (const Ref to = StateRef(id); to.block != from.block) {
      Copy(*this, output.count(), to, from);
    }
  }
}

Ref Lowering::NewBlock(const Block& block, DType type) {
  if (block.bytes > capabilities_.buffer_bytes)
    RefuseAsUnfit("a tensor is larger than a buffer may be");
  plan_.blocks.push_back(block);
  return {static_cast<int>(plan_.blocks.size() - 1), 0, type};
}

Ref Lowering::StateRef(uint32_t id) {
  const Partition::StatePlace& place = partition_.places[id];
  const auto [entry, is_new] = state_blocks_.try_emplace(place.state);
  if (is_new) entry->second = NewBlock({Block::kState, place.state_bytes, place.state}, {}).block;
  return {entry->second, place.offset, partition_.values[id].type};
}

Ref Lowering::RefOf(uint32_t id) {
  const Tensor& value = partition_.values[id];
  if (!refs_[id]) {
    refs_[id] = NewBlock({Block::kConstant, static_cast<int64_t>(value.bytes()), 0, 0, value.data},
                         value.type);
  }
  return refs_[id];
}

Ref Lowering::Input(size_t index) {
  return index < call().input_count() ? RefOf(call().input_ids[index]) : Ref();
}

Ref Lowering::Transposed(size_t index) {
  const Tensor& value = call().input(index);
  return NewBlock({Block::kConstant, static_cast<int64_t>(value.bytes()), 0, 0, value.data,
                   value.shape[0], ElementBytes(value.type)},
                  value.type);
}

Ref Lowering::Result() {
  const uint32_t id = call().output_ids[0];
  if (!refs_[id])
    refs_[id] =
        Temporary(is_narrow_[id] ? DType::kFloat16 : call().output().type, call().output().count());
  return refs_[id];
}

bool Lowering::TakeAsResult(const Ref& view) {
  const uint32_t id = call().output_ids[0];
  // The state may have changed by the time that an output is copied.
  const bool is_endangered =
      partition_.IsOutput(id) && plan_.blocks[view.block].kind == Block::kState;
  if ((is_endangered && !is_in_place_[node_]) || !view.IsAligned(1)) return false;
  refs_[id] = view;
  return true;
}

Ref Lowering::UpdatedResult() {
  if (!is_in_place_[node_] || !TakeAsResult(Input(0)))
    Copy(*this, call().output().count(), Result(), Input(0));
  return Result();
}

Ref Lowering::Temporary(DType type, int64_t count) {
  return NewBlock({Block::kArena, count * SizeOf(type)}, type);
}

Ref Lowering::Table(DType type, Bytes contents) {
  return NewBlock(
      {Block::kTable, static_cast<int64_t>(contents.size()), 0, AppendToTables(contents)}, type);
}

int64_t Lowering::AppendToTables(Bytes contents) {
  const auto offset = static_cast<int64_t>(plan_.tables.size());
  plan_.tables.insert(plan_.tables.end(), contents.begin(), contents.end());
  plan_.tables.resize(Padded(static_cast<int64_t>(plan_.tables.size()), capabilities_.alignment));
  return offset;
}

Lowering::Tried::Tried(Lowering& lowering, Trial::MakeProbe make_probe)
    : lowering_(lowering), outer_(std::exchange(lowering.trial_, lowering.plan_.trials.size())) {
  const KernelContext& call = lowering.call();
  lowering.plan_.trials.push_back({make_probe,
                                   lowering.node_,
                                   {},
                                   {},
                                   call.op->Has(kIsLayer) && lowering.is_narrow_[call.input_ids[0]],
                                   lowering.is_narrow_[call.output_ids[0]],
                                   lowering.may_round()});
}

int Lowering::Choose(int preferred) {
  Trial& trial = plan_.trials[trial_];
  if (replayed_ != nullptr && replayed_->make_probe == trial.make_probe &&
      trial.choices.size() < replayed_->choices.size())
    preferred = replayed_->choices[trial.choices.size()];
  return trial.choices.emplace_back(preferred);
}

void Lowering::Split(const Shape& sizes, FunctionRef<Launch(const Box&)> describe) {
  if (sizes.Count() == 0) return;
  Box box = {{}, sizes};
  box.first.rank = sizes.rank;
  Split(box, describe(box), describe);
}

double Lowering::Excess(const Launch& launch) const {
  // A binding begins and ends on whole units.
  const auto room = static_cast<double>(capabilities_.binding_bytes - 2 * capabilities_.alignment);
  double excess = std::max(static_cast<double>(launch.groups) / kMostGroups, 1.0);
  for (const Reach& operand : launch.operands)
    excess *= std::max(static_cast<double>(operand.bytes()) / room, 1.0);
  return excess;
}

double Lowering::ExcessWork(const Launch& launch) const {
  return std::max(WorkOf(launch) / capabilities_.work_per_submission, 1.0);
}

// Halves the box along the axis that helps most. Where several do, the one that moves least.
void Lowering::Split(const Box& box, const Launch& launch,
                     FunctionRef<Launch(const Box&)> describe) {
  const auto score = [&](const Launch& own) { return Excess(own) * ExcessWork(own); };
  if (score(launch) <= 1) return Emit(launch);
  std::pair<double, double> best = {std::max(0.95 * score(launch), 1.0), HUGE_VAL};
  std::vector<std::pair<Box, Launch>> halves;
  for (int axis = 0; axis < box.first.rank; ++axis) {
    if (box.size(axis) < 2) continue;
    Box lower = box;
    Box upper = box;
    lower.end[axis] = upper.first[axis] = box.first[axis] + box.size(axis) / 2;
    const Launch a = describe(lower);
    const Launch b = describe(upper);
    const std::pair<double, double> own = {std::max(score(a), score(b)), WorkOf(a) + WorkOf(b)};
    if (own >= best) continue;
    best = own;
    halves = {{lower, a}, {upper, b}};
  }
  if (halves.empty()) {
    if (Excess(launch) > 1) RefuseAsUnfit("one step would read more than a binding may hold");
    Emit(launch);
  }
  for (const auto& [part, own] : halves) Split(part, own, describe);
}

void Lowering::Emit(const Launch& launch) {
  if (plan_.dispatches.size() == kMostDispatches)
    RefuseAsUnfit("it would take too many dispatches");
  Dispatch dispatch = {
      0, node_, {}, 0, 0, static_cast<uint32_t>(launch.groups), WorkOf(launch), BytesMoved(launch)};
  Words params;
  uint32_t input_types = 0;
  for (int slot = 0; slot < kSlotCount; ++slot) {
    const auto& [ref, first, end] = launch.operands[slot];
    if (slot < kResultSlot)
      input_types |= (ref ? static_cast<uint32_t>(ref.type) : kAbsent) << 4 * slot;
    int64_t begin = ref.offset;
    if (launch.operands[slot].bytes() > 0) {
      const int64_t from = ref.Plus(first).offset;
      const int64_t to = ref.Plus(end).offset;
      if (from < 0 || to > plan_.blocks[ref.block].bytes || !ref.IsAligned(1))
        Throw(Error::kInternal, Health::kUnfit, "the shader {} would reach outside a tensor",
              launch.shader.c_str());
      begin = from / capabilities_.alignment * capabilities_.alignment;
      dispatch.bindings[slot] = {ref.block, begin, Padded(to, 16) - begin};
    }
    params.Add((ref.offset - begin) / SizeOf(ref.type));
  }
  params.Add(node_).Align().Add(launch.params).Align();
  const Bytes bytes = BytesOf(params.words().data(), params.words().size());
  dispatch.params_offset = AppendToTables(bytes);
  dispatch.params_bytes = static_cast<int64_t>(bytes.size());

  const Words constants =
      Words().Add(input_types, launch.operands[kResultSlot].ref.type).Add(launch.constants);
  const auto [entry, is_new] =
      pipelines_.try_emplace({launch.shader, constants.words()}, plan_.pipelines.size());
  if (is_new) plan_.pipelines.push_back(entry->first);
  dispatch.pipeline = entry->second;
  std::vector<int>& tried = plan_.trials[trial_].pipelines;
  if (std::find(tried.begin(), tried.end(), dispatch.pipeline) == tried.end())
    tried.push_back(dispatch.pipeline);
  plan_.dispatches.push_back(dispatch);
}

}  // namespace tallow::vulkan
