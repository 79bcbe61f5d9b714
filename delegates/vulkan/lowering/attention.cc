#include "kernels/portable/attention.h"

#include <numeric>

#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "kernels/operators.h"
#include "kernels/portable/cached_attention.h"

namespace tallow::vulkan {
namespace {

using ops::CachedOperands;
using ops::Heads;

constexpr DType kFloat = DType::kFloat32;
constexpr int kMostWidth = 4 * kThreads;

bool IsCached(const KernelContext& call) { return call.op == &ops::kCachedAttention; }

ops::AttentionOperands OperandsOf(const KernelContext& call) {
  if (!IsCached(call)) return ops::AttentionOperands(call);
  return static_cast<const ops::AttentionOperands&>(CachedOperands(call));
}

void ProbeAttention(const KernelContext& real, Probe& probe) {
  constexpr int64_t kRows = 5;
  constexpr int64_t kKeys = 150;
  const ops::AttentionOperands a = OperandsOf(real);
  int64_t widths[] = {a.key.width(), a.key.width(), a.value.width()};
  for (int64_t& width : widths) width = std::min(width, kMostWidth + 32 + width % 32);
  const DType type = real.input(ops::kKey).type;
  for (const int operand : {ops::kQuery, ops::kKey, ops::kValue}) {
    const bool is_query = operand == ops::kQuery;
    const double most = type == DType::kInt8 && !is_query ? INT8_MAX : 2;
    probe.AddInput(is_query ? kFloat : type,
                   {1, is_query ? kRows : kKeys, is_query ? 4 : 2, widths[operand]}, -most, most);
  }
  probe.SetResult(kFloat, {1, kRows, 4, widths[ops::kValue]});
  if (real.input_count() > 3 && real.input(3).type == DType::kInt64)
    probe.AddInput(DType::kInt64, {kRows}, 100, kKeys);
  if (IsCached(real)) {
    auto attrs = ops::Decode<ops::CachedAttentionAttrs>(real);
    attrs.scale = 0.1;
    probe.SetOperator(*real.op, attrs);
    probe.AddInput(kFloat, {1, 1, a.has_mask ? kRows : 0, kKeys});
    for (const int operand : {ops::kKey, ops::kValue})
      probe.AddInput(kFloat, {1, kKeys, 2, CeilDivide(widths[operand], CachedOperands::kGroup)}, 0,
                     0.02);
    return;
  }
  constexpr int kAllRowsFirst = 15;
  auto attrs = ops::Decode<ops::AttentionAttrs>(real);
  probe.SetOperator(ops::kAttention,
                    ops::AttentionAttrs{attrs.causal, attrs.flags | kAllRowsFirst});
  for (size_t i = a.has_mask ? 3 : 4; i < real.input_count(); ++i)
    probe.AddInput(real.input(i).type, {1, 1, kRows, kKeys}, 0, 1);
}

class Attention {
 public:
  explicit Attention(Lowering& l) : l_(l), call_(l.call()), a_(OperandsOf(call_)) {
    for (const int operand : {ops::kQuery, ops::kKey, ops::kValue}) {
      if (call_.op == &ops::kStridedAttention)
        offsets_[operand] = ops::Decode<ops::StridedAttentionAttrs>(call_).views[operand].offset;
    }
    if (IsCached(call_)) {
      const CachedOperands cached(call_);
      window_ = std::clamp<int64_t>(cached.window, 0, INT32_MAX);
      soft_cap_ = cached.soft_cap;
      scales_[0] = cached.key_scales;
      scales_[1] = cached.value_scales;
      has_scales_ = cached.type == DType::kInt8;
    }
    sharing_ = std::gcd(a_.query.heads() / a_.key.heads(), a_.query.heads() / a_.value.heads());
    heads_ = a_.query.heads() / sharing_;
    const int64_t widest = std::max(a_.key.width(), a_.value.width());
    width_ = PowerOf2(widest, 16, kMostWidth);
    is_wide_ = widest > kMostWidth;
    fours_ = l.Chooses(IsAligned(ops::kQuery, a_.query) && IsAligned(ops::kKey, a_.key) &&
                       IsAligned(ops::kValue, a_.value));
    // More would not fit in the least shared memory that a device may have.
    rows_ = l.Choose(a_.query.rows() * sharing_ > 4 && width_ < kMostWidth ? 8 : 4);
    tiles_ = CeilDivide(a_.query.rows() * sharing_, rows_);
    if (is_wide_) {
      parts_ = CeilDivide(a_.value.width(), width_);
    } else {
      ShareOutKeys();
    }
  }

  void Run() {
    const int64_t batch = a_.query.shape[0];
    if (Merges()) partials_ = l_.Temporary(kFloat, PartialsOf(batch, 0, 0));
    l_.Split({tiles_, heads_, batch, parts_}, [&](const Box& box) { return Attend(box); });
    if (!Merges()) return;
    l_.Split({tiles_, heads_, batch, 1}, [&](const Box& box) {
      Launch launch = Describe("merge_attention", box);
      launch.operands[0] = Partials(box);
      launch.operands[kResultSlot] = OfQueries(box, l_.Result(), a_.result, 0, a_.result.width());
      return launch;
    });
  }

 private:
  enum Axis : uint8_t { kTiles, kHeads, kBatch, kParts };

  bool Merges() const { return parts_ > 1 && !is_wide_; }
  bool IsAligned(int operand, const Heads& heads) const {
    return l_.Input(operand).Plus(offsets_[operand]).IsAligned() && offsets_[operand] % 4 == 0 &&
           (heads.width() | heads.strides[0] | heads.strides[1] | heads.strides[2]) % 4 == 0;
  }

  // A few queries would leave most of a device idle, and a long cache may not fit in one binding.
  void ShareOutKeys() {
    constexpr int64_t kEnoughGroups = 128;
    const int64_t keys = a_.key.rows();
    const int64_t pitch = std::max({a_.key.strides[2], a_.value.strides[2], int64_t{width_}}) *
                          SizeOf(call_.input(ops::kKey).type);
    const int64_t most_keys = l_.capabilities().binding_bytes / 2 / pitch;
    const int64_t groups = tiles_ * heads_ * a_.query.shape[0];
    int64_t parts = std::clamp<int64_t>(std::min(keys / 256, kEnoughGroups / groups), 1, 32);
    if (keys > most_keys) {
      part_keys_ = std::max<int64_t>(std::min(most_keys, CeilDivide(keys, parts)), 1);
      parts = CeilDivide(keys, part_keys_);
    }
    parts_ = l_.Chooses(parts > 1) ? std::max<int64_t>(parts, 2) : 1;
  }

  int64_t PartialsOf(int64_t batch, int64_t head, int64_t tile) const {
    return ((batch * heads_ + head) * tiles_ + tile) * rows_ * parts_ * (width_ + 4);
  }
  Reach Partials(const Box& box) const {
    return {partials_, PartialsOf(box.first[kBatch], box.first[kHeads], box.first[kTiles]),
            PartialsOf(box.last(kBatch), box.last(kHeads), box.end[kTiles])};
  }

  // Of some rows, and of each from `first` to before `end`.
  Reach Of(const Box& box, const Ref& ref, const Heads& heads, int64_t divisor,
           std::pair<int64_t, int64_t> rows, int64_t first, int64_t end) const {
    const int64_t* s = heads.strides;
    if (heads.shape.Count() == 0 || rows.first > rows.second || first >= end) return {ref};
    return {ref,
            box.first[kBatch] * s[0] + box.first[kHeads] * sharing_ / divisor * s[1] +
                rows.first * s[2] + first,
            box.last(kBatch) * s[0] + (box.end[kHeads] * sharing_ - 1) / divisor * s[1] +
                rows.second * s[2] + end};
  }
  Reach OfQueries(const Box& box, const Ref& ref, const Heads& heads, int64_t first,
                  int64_t end) const {
    const int64_t last = std::min((box.end[kTiles] * rows_ - 1) / sharing_, a_.query.rows() - 1);
    return Of(box, ref, heads, 1, {box.first[kTiles] * rows_ / sharing_, last}, first, end);
  }

  Launch Describe(const std::string& shader, const Box& box) const {
    Launch launch = {shader, Words().Add(fours_, width_, rows_)};
    Words& p = launch.params;
    for (const int64_t first : box.first) p.Add(first);
    for (int i = 0; i <= kParts; ++i) p.Add(box.size(i));
    const auto add = [&](const Heads& heads, int64_t fourth) {
      p.Add(heads.strides[0], heads.strides[1], heads.strides[2], fourth);
    };
    add(a_.query, offsets_[ops::kQuery]);
    add(a_.key, offsets_[ops::kKey]);
    add(a_.value, offsets_[ops::kValue]);
    for (const Heads* heads : {&a_.mask, &a_.keep, &scales_[0], &scales_[1], &a_.result})
      add(*heads, heads->strides[3]);
    p.Add(a_.query.rows(), a_.key.rows(), a_.key.width(), a_.value.width());
    p.Add(sharing_, heads_, a_.query.heads() / a_.key.heads(), a_.query.heads() / a_.value.heads());
    p.Add(parts_, part_keys_, window_, tiles_, a_.scale, soft_cap_);
    p.Add(a_.causal, IsCached(call_), a_.hides_by_adding, a_.masked_rows_are_nan);
    launch.groups = box.Count();
    return launch;
  }

  Launch Attend(const Box& box) const {
    Launch launch = Describe(l_.ForTeams("attention"), box);
    launch.constants.Add(Merges(), is_wide_);
    const int64_t keys = a_.key.rows();
    const std::pair<int64_t, int64_t> read = {
        box.first[kParts] * part_keys_,
        (part_keys_ > 0 ? std::min(box.end[kParts] * part_keys_, keys) : keys) - 1};
    const auto of_keys = [&](size_t input, const Heads& heads, int64_t offset) {
      return Of(box, l_.Input(input), heads, a_.query.heads() / heads.heads(), read, offset,
                offset + heads.width());
    };
    const auto of_scores = [&](size_t input, const Heads& heads) {
      return OfQueries(box, l_.Input(input), heads, read.first * heads.strides[3],
                       read.second * heads.strides[3] + 1);
    };
    Reach* operands = launch.operands;
    operands[0] = OfQueries(box, l_.Input(ops::kQuery), a_.query, offsets_[ops::kQuery],
                            offsets_[ops::kQuery] + a_.query.width());
    operands[1] = of_keys(ops::kKey, a_.key, offsets_[ops::kKey]);
    operands[2] = of_keys(ops::kValue, a_.value, offsets_[ops::kValue]);
    if (a_.has_mask) operands[3] = of_scores(IsCached(call_) ? CachedOperands::kBias : 3, a_.mask);
    if (a_.has_keep) operands[4] = of_scores(4, a_.keep);
    if (l_.Input(3).type == DType::kInt64) operands[5] = l_.WholeInput(3);
    for (int i = 0; has_scales_ && i < 2; ++i)
      operands[6 + i] = of_keys(CachedOperands::kKeyScales + i, scales_[i], 0);
    operands[kResultSlot] =
        Merges() ? Partials(box) : OfQueries(box, l_.Result(), a_.result, 0, a_.result.width());
    // How much of a cache is in use is known only on the device, so all of it counts.
    const int64_t widths = a_.key.width() + a_.value.width();
    const int64_t own_keys = CeilDivide(keys * box.size(kParts), is_wide_ ? 1 : parts_);
    const int64_t matrices = box.size(kHeads) * box.size(kBatch);
    launch.operations = 2 * static_cast<double>(box.size(kTiles) * rows_ * matrices) *
                        static_cast<double>(own_keys * widths);
    launch.bytes =
        matrices * widths *
        (own_keys * SizeOf(operands[1].ref.type) + box.size(kTiles) * rows_ * SizeOf(kFloat));
    return launch;
  }

  Lowering& l_;
  const KernelContext& call_;
  const ops::AttentionOperands a_;
  int64_t offsets_[3] = {};
  Heads scales_[2];
  bool has_scales_ = false;
  int64_t window_ = 0;
  float soft_cap_ = 0;
  int64_t sharing_ = 1;
  int64_t heads_ = 1;
  int width_ = 0;
  bool is_wide_ = false;
  bool fours_ = false;
  int rows_ = 0;
  int64_t tiles_ = 0;
  int64_t parts_ = 1;
  int64_t part_keys_ = 0;
  Ref partials_;
};

}  // namespace

const char* WhyNotAttention(const KernelContext& call) {
  return call.output().type != kFloat ? "the GPU has it only for float32" : nullptr;
}

void LowerAttention(Lowering& l) {
  const Lowering::Tried tried(l, ProbeAttention);
  Attention(l).Run();
}

}  // namespace tallow::vulkan
