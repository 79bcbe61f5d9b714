// Index, gather, and their writing forms. One shader checks the indices and makes row numbers of
// them, and another copies rows. So a bad index is found before anything is written.
#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "delegates/vulkan/lowering/strided.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"

namespace tallow::vulkan {
namespace {

using ops::Decode;

bool Writes(const KernelContext& call) { return call.op->Has(kUpdatesInput); }
size_t FirstIndex(const KernelContext& call) { return Writes(call) ? 2 : 1; }
int IndexCount(const KernelContext& call) {
  return static_cast<int>(call.input_count() - FirstIndex(call));
}
bool IsByElement(const KernelContext& call) {
  return call.op == &ops::kGather || call.op == &ops::kScatter;
}

void ProbeIndexing(const KernelContext& real, Probe& probe) {
  const DType type = real.input(0).type;
  const double low = type == DType::kBool ? 0 : -100;
  Shape table = {2};
  for (int i = 0; i < IndexCount(real); ++i) table.Append(3);
  table.Append(16);
  const Shape picks = {2, 11, 16};
  probe.ints[0] = 1;  // the axis
  probe.AddInput(type, table, low, 1);
  if (Writes(real)) probe.AddInput(type, picks, low, 1);
  for (int i = 0; i < IndexCount(real); ++i)
    probe.AddInput(DType::kInt64, IsByElement(real) ? picks : Shape{picks[1]}, 0, 2);
  probe.SetResult(type, Writes(real) ? table : picks);
}

// The table as [outer, rows, inner], and how indices name its rows.
struct Addressing {
  explicit Addressing(const KernelContext& call) {
    const Shape& shape = call.input(0).shape;
    const int axis = ops::AxisOf(call);
    const int end = IsByElement(call) ? shape.rank : axis + IndexCount(call);
    table = ops::Lanes(shape, IsByElement(call) ? 0 : axis, end);
    wraps = !IsByElement(call) && Decode<ops::IndexAttrs>(call).wraps;
    for (int i = 0; i < IndexCount(call); ++i) {
      ops::BroadcastInto(call.input(FirstIndex(call) + i).shape, &positions);
      sizes[i] = shape[axis + i];
      strides[i] = shape.Count(axis + i + 1, end);
    }
    if (!IsByElement(call)) return;
    base = Strided::Contiguous({}, shape);
    base.strides[axis] = 0;
  }

  ops::Lanes table = {{}, 0, 0};
  Shape positions;
  bool wraps;
  int64_t sizes[kResultSlot] = {};
  int64_t strides[kResultSlot] = {};
  Strided base;  // the row that a position names with indices of 0
};

// Gives each position's row and, for a write, each row's last position. All layers of a KV cache
// share them.
std::pair<Ref, Ref> FindRows(Lowering& l, const Addressing& a) {
  const KernelContext& call = l.call();
  Words params;
  for (const int64_t size : a.sizes) params.Add(size);
  for (const int64_t stride : a.strides) params.Add(stride);
  params.Add(a.wraps);
  std::vector<int64_t> key = {IndexCount(call), Writes(call), a.table.length};
  key.insert(key.end(), params.words().begin(), params.words().end());
  key.insert(key.end(), a.base.strides.begin(), a.base.strides.end());
  key.insert(key.end(), call.input_ids.begin() + FirstIndex(call), call.input_ids.end());
  Ref& rows = l.Shared(key);
  key.push_back(-1);
  Ref& owners = l.Shared(key);
  if (rows) return {rows, owners};

  rows = l.Temporary(DType::kInt32, a.positions.Count());
  Launch launch = {"positions", Words().Add(Writes(call)), params};
  if (Writes(call)) {
    constexpr int32_t kZero = 0;
    owners = l.Temporary(DType::kInt32, a.table.length);
    Copy(l, {a.table.length}, {owners, {1}}, {l.Table(DType::kInt32, BytesOf(&kZero))});
    launch.operands[kExtraSlot] = {owners, 0, a.table.length};
  }
  std::vector<Strided> inputs(kResultSlot);
  for (int i = 0; i < IndexCount(call); ++i) {
    const size_t index = FirstIndex(call) + i;
    inputs[i] = Strided::Broadcast(l.Input(index), call.input(index).shape, a.positions.rank);
  }
  inputs.back() = a.base;
  Points(a.positions, Strided::Contiguous(rows, a.positions), inputs).Run(l, launch);
  return {rows, owners};
}

}  // namespace

const char* WhyNotIndexing(const KernelContext& call) {
  if (IndexCount(call) > kMaxRank - 2) return "it has over 6 indices";
  const int combine = call.op == &ops::kIndexPut  ? Decode<ops::IndexPutAttrs>(call).combine
                      : call.op == &ops::kScatter ? Decode<ops::ScatterAttrs>(call).combine
                                                  : ops::kReplace;
  return combine != ops::kReplace ? "it combines new elements with old ones" : nullptr;
}

void LowerIndexing(Lowering& l) {
  const KernelContext& call = l.call();
  const bool writes = Writes(call);
  const Addressing a(call);
  const int64_t positions = a.positions.Count();
  Ref table = writes ? l.UpdatedResult() : l.Input(0);
  Ref picks = writes ? l.Input(1) : l.Result();
  if (positions == 0) return;
  const Lowering::Tried tried(l, ProbeIndexing);
  const std::pair<Ref, Ref> found = FindRows(l, a);

  const int64_t row_bytes = a.table.inner * SizeOf(table.type);
  const int64_t bits = 16 | row_bytes | table.offset | picks.offset;
  const int unit = l.Choose(static_cast<int>(bits & -bits));
  const int64_t inner = row_bytes / unit;
  table = table.As(UnitType(unit));
  picks = picks.As(UnitType(unit));
  enum Axis : uint8_t { kInner, kPosition, kOuter, kRow };
  l.Split({inner, positions, a.table.outer, a.table.length}, [&](const Box& box) {
    const auto reach = [&](const Ref& ref, Axis axis, int64_t length) {
      return Reach{ref, (box.first[kOuter] * length + box.first[axis]) * inner + box.first[kInner],
                   (box.last(kOuter) * length + box.last(axis)) * inner + box.end[kInner]};
    };
    const int64_t threads = box.size(kInner) * box.size(kPosition) * box.size(kOuter);
    Launch launch = {"pick"};
    for (const int64_t first : box.first) launch.params.Add(first);
    for (int i = 0; i <= kRow; ++i) launch.params.Add(box.size(i));
    launch.params.Add(inner, positions, a.table.length);
    launch.operands[writes ? kResultSlot : 0] = reach(table, kRow, a.table.length);
    launch.operands[writes ? 0 : kResultSlot] = reach(picks, kPosition, positions);
    launch.operands[1] = {found.first, box.first[kPosition], box.end[kPosition]};
    launch.operands[2] = {found.second, box.first[kRow], box.end[kRow]};
    launch.groups = CeilDivide(threads, kThreads);
    launch.bytes = 2 * threads * unit;
    return launch;
  });
}

}  // namespace tallow::vulkan
