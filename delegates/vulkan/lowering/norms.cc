// Softmax and the norms.
#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"

namespace tallow::vulkan {
namespace {

// As in shaders/norm.comp.
enum Norm : uint8_t { kSoftmax, kLogSoftmax, kLayerNorm, kRmsNorm };
enum NormPass : uint8_t { kWhole, kMeasure, kApply };

Norm NormOf(const KernelContext& call) {
  if (call.op == &ops::kSoftmax) return kSoftmax;
  if (call.op == &ops::kLogSoftmax) return kLogSoftmax;
  return call.op == &ops::kRmsNorm || call.op == &ops::kAddRmsNorm ? kRmsNorm : kLayerNorm;
}

// How many of the first inputs are summed.
size_t TermCount(const KernelContext& call) {
  if (call.op == &ops::kGroupNorm) return call.input_count();
  return call.op == &ops::kAddLayerNorm || call.op == &ops::kAddRmsNorm ? 2 : 1;
}

// Each image has `rows` of `members`, which lie in runs of `width`, `pitch` apart.
struct Rows {
  explicit Rows(const KernelContext& call) {
    const Shape& shape = call.output().shape;
    if (call.op == &ops::kGroupNorm) {
      images = shape[0];
      rows = ops::Decode<ops::GroupNormAttrs>(call).groups;
      width = shape.back() / rows;
    } else {
      const ops::Lanes lanes(shape,
                             NormOf(call) <= kLogSoftmax ? ops::AxisOf(call) : shape.rank - 1);
      images = lanes.outer;
      rows = lanes.inner;
    }
    members = shape.Count() / images / rows;
    if (rows == 1) width = members;
    pitch = rows * width;
  }

  int64_t PlaceOf(int64_t image, int64_t row, int64_t member) const {
    return image * rows * members + row * width + member / width * pitch + member % width;
  }

  int64_t images;
  int64_t rows;
  int64_t members;
  int64_t width = 1;
  int64_t pitch;
};

void ProbeNorm(const KernelContext& real, Probe& probe) {
  const Shape shape = {2, 3, 600};
  if (!probe.ints.empty()) probe.ints[0] = 2;  // the axis, or the groups
  for (size_t i = 0; i < real.input_count(); ++i)
    probe.AddInput(DType::kFloat32, i < TermCount(real) ? shape : Shape{shape.back()}, -1, 5);
  probe.SetResult(DType::kFloat32, shape);
  if (NormOf(real) == kSoftmax) probe.tolerance = 1e-5;  // its results are small
}

}  // namespace

void LowerNorm(Lowering& l) {
  constexpr int64_t kLongestWhole = 16 << 10;
  constexpr int64_t kMostParts = 256;
  const KernelContext& call = l.call();
  const Lowering::Tried tried(l, ProbeNorm);
  const Rows r(call);
  const size_t terms = TermCount(call);
  const double epsilon = call.floats.empty() ? 0 : call.floats[0];
  bool is_aligned = r.width % 4 == 0;
  for (size_t i = 0; i < call.input_count(); ++i) is_aligned &= l.Input(i).IsAligned();
  const bool fours = l.Chooses(is_aligned);
  const int64_t step = fours ? 4 : 1;
  // Where rows are interleaved, neighbouring threads had better take neighbouring rows.
  const bool is_across = r.width == 1 && r.rows >= 32 && r.members <= 256;
  const int team = l.Choose(is_across ? 1 : PowerOf2(r.members / step / 4, 1, kThreads));
  const int64_t bindings =
      CeilDivide(r.members * r.rows * 4 * SizeOf(DType::kFloat32), l.capabilities().binding_bytes);
  const bool has_parts = l.Chooses(r.members > kLongestWhole || bindings > 2);
  const int64_t wanted =
      std::max(std::clamp<int64_t>(r.members / (kLongestWhole / 4), 2, kMostParts), bindings);
  const int64_t part = has_parts ? CeilDivide(r.members, step * wanted) * step : r.members;
  const int64_t parts = CeilDivide(r.members, part);
  const Ref statistics =
      has_parts ? l.Temporary(DType::kFloat32, r.images * r.rows * parts * 2) : Ref();

  for (const NormPass pass : has_parts ? std::vector{kMeasure, kApply} : std::vector{kWhole}) {
    l.Split({parts, r.rows, r.images}, [&](const Box& box) {
      const int64_t first = box.first[0] * part;
      const int64_t end = std::min(box.end[0] * part, r.members);
      const auto reach = [&](const Ref& ref) {
        return Reach{ref, r.PlaceOf(box.first[2], box.first[1], first),
                     r.PlaceOf(box.last(2), box.last(1), end - 1) + 1};
      };
      const Reach found = {statistics, (box.first[2] * r.rows + box.first[1]) * parts * 2,
                           (box.last(2) * r.rows + box.end[1]) * parts * 2};
      Launch launch = {l.ForTeams("norm"), Words().Add(NormOf(call), pass, fours, team)};
      launch.params.Add(box.first[0], box.first[1], box.first[2], r.members, box.size(0),
                        box.size(1), box.size(2), part, parts, r.rows, r.width, r.pitch,
                        r.rows * r.members, epsilon);
      for (size_t i = 0; i < call.input_count(); ++i) {
        if (i < terms) launch.operands[i] = reach(l.Input(i));
        if (i >= terms && pass != kMeasure)
          launch.operands[2 + i - terms] = {l.Input(i), first, end};
      }
      if (pass == kApply) launch.operands[4] = found;
      launch.operands[kResultSlot] = pass == kMeasure ? found : reach(l.Result());
      launch.groups = CeilDivide(box.Count(), kThreads / team);
      return launch;
    });
  }
}

}  // namespace tallow::vulkan
