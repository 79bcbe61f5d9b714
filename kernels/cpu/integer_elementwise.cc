// Elementwise operators on integers and bools, and choices between elements of any type.
#include <cstring>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/blocks.h"
#include "kernels/portable/types.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/integer_elementwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Calls visit(a, b, c, output) for each vector.
template <typename A, typename T, typename Result, typename Function>
HWY_INLINE void ForEachWhole(const ops::ElementBlock& block, const Function& visit) {
  constexpr int64_t kCount = hn::MaxLanes(hn::ScalableTag<T>());
  const auto* a = static_cast<const A*>(block.inputs[0]);
  const auto* b = static_cast<const T*>(block.inputs[1]);
  const auto* c = static_cast<const T*>(block.inputs[2]);
  auto* output = static_cast<Result*>(block.output);
  for (int64_t i = 0, count = block.count; i < count; i += kCount)
    visit(a + i, b + i, c + i, output + i);
}

template <typename T, typename Function>
HWY_INLINE void MapPairs(const ops::ElementBlock& block, bool are_bools, const Function& function) {
  using Tag = hn::ScalableTag<T>;
  constexpr bool kCompares =
      !std::is_same_v<decltype(function(hn::Zero(Tag()), hn::Zero(Tag()))), hn::Vec<Tag>>;
  using Result = std::conditional_t<kCompares, uint8_t, T>;
  // Any byte but 0 is a true bool.
  const auto most = hn::Set(Tag(), are_bools ? 1 : hwy::LimitsMax<T>());
  const auto bounded = [&](auto x) TALLOW_LAMBDA { return sizeof(T) == 1 ? hn::Min(x, most) : x; };
  ForEachWhole<T, T, Result>(
      block, [&](const T* a, const T* b, const T*, Result* output) TALLOW_LAMBDA {
        const auto value = function(bounded(hn::LoadU(Tag(), a)), bounded(hn::LoadU(Tag(), b)));
        if constexpr (kCompares) {
          const auto ones = hn::IfThenElseZero(value, hn::Set(Tag(), 1));
          const hn::Rebind<uint8_t, Tag> bytes;
          if constexpr (sizeof(T) == 1) {
            hn::StoreU(ones, bytes, output);
          } else {
            hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Tag>(), ones)), bytes,
                       output);
          }
        } else {
          hn::StoreU(bounded(value), Tag(), output);
        }
      });
}

template <typename Vector>
HWY_INLINE auto IsShift(Vector bits) {
  const hn::DFromV<Vector> d;
  const auto beyond = hn::AndNot(hn::Set(d, 8 * sizeof(hn::TFromV<Vector>) - 1), bits);
  return hn::Eq(beyond, hn::Zero(d));
}

template <typename T>
void MapIntegers(const Operator* op, bool are_bools, const ops::ElementBlock& block) {
  using Tag = hn::ScalableTag<T>;
#define TALLOW_CASE(name, ...)         \
  if (op == &ops::k##name)             \
  return MapPairs<T>(block, are_bools, \
                     [](auto a, [[maybe_unused]] auto b) TALLOW_LAMBDA { return __VA_ARGS__; })
  TALLOW_CASE(Add, hn::Add(a, b));
  TALLOW_CASE(Subtract, hn::Sub(a, b));
  TALLOW_CASE(Multiply, hn::Mul(a, b));
  TALLOW_CASE(Maximum, hn::Max(a, b));
  TALLOW_CASE(Minimum, hn::Min(a, b));
  TALLOW_CASE(BitwiseAnd, hn::And(a, b));
  TALLOW_CASE(BitwiseOr, hn::Or(a, b));
  TALLOW_CASE(BitwiseXor, hn::Xor(a, b));
  TALLOW_CASE(Equal, hn::Eq(a, b));
  TALLOW_CASE(NotEqual, hn::Ne(a, b));
  TALLOW_CASE(Less, hn::Lt(a, b));
  TALLOW_CASE(LessEqual, hn::Le(a, b));
  TALLOW_CASE(Negate, hn::Sub(hn::Zero(Tag()), a));
  TALLOW_CASE(Abs, hn::Max(a, hn::Sub(hn::Zero(Tag()), a)));
  TALLOW_CASE(
      ShiftLeft,
      hn::IfThenElseZero(IsShift(b), hn::Shl(a, hn::And(b, hn::Set(Tag(), 8 * sizeof(T) - 1)))));
  TALLOW_CASE(ShiftRight,
              hn::IfThenElse(IsShift(b), hn::Shr(a, hn::And(b, hn::Set(Tag(), 8 * sizeof(T) - 1))),
                             hn::ShiftRight<1>(hn::ShiftRight<8 * sizeof(T) - 1>(a))));
#undef TALLOW_CASE
}

template <typename T>
void Choose(const ops::ElementBlock& block) {
  using Tag = hn::ScalableTag<T>;
  ForEachWhole<uint8_t, T, T>(
      block, [](const uint8_t* condition, const T* yes, const T* no, T* output) TALLOW_LAMBDA {
        hn::Vec<Tag> truth;
        if constexpr (sizeof(T) == 1) {
          truth = hn::LoadU(Tag(), condition);
        } else {
          truth = hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<uint8_t, Tag>(), condition));
        }
        hn::StoreU(hn::IfThenElse(hn::Eq(truth, hn::Zero(Tag())), hn::LoadU(Tag(), no),
                                  hn::LoadU(Tag(), yes)),
                   Tag(), output);
      });
}

// The block is whole vectors, and has three inputs.
void MapBlock(const Operator* op, DType type, const ops::ElementBlock& block) {
  const int width = ElementBytes(type);
  if (op == &ops::kWhere) {
    return (width == 1   ? Choose<uint8_t>
            : width == 2 ? Choose<uint16_t>
            : width == 4 ? Choose<uint32_t>
                         : Choose<uint64_t>)(block);
  }
  (width == 1   ? MapIntegers<uint8_t>
   : width == 4 ? MapIntegers<int32_t>
                : MapIntegers<int64_t>)(op, type == DType::kBool, block);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(MapBlock);

// Whole vectors of any type, on any CPU.
constexpr int64_t kUnit = 64;

DType TypeOf(const KernelContext& call) { return call.input(call.input_count() - 1).type; }

ops::BlockSizes SizesOf(const KernelContext& call) { return {4096 / ElementBytes(TypeOf(call))}; }

bool Accepts(const KernelContext& call) {
  if (call.output().count() < kUnit) return false;
  if (call.op != &ops::kWhere && !Contains(ops::kIntegers | ops::kUnsigned, TypeOf(call)))
    return false;
  ops::ReserveBlockScratch(call, SizesOf(call));
  return true;
}

Status Run(const KernelContext& call) {
  const auto map = HWY_DYNAMIC_POINTER(MapBlock);
  const DType type = TypeOf(call);
  ops::ForEachBlock(call, SizesOf(call), [&](const ops::ElementBlock& block) {
    ops::ElementBlock part = block;
    for (size_t k = call.input_count(); k < 3; ++k) part.inputs[k] = part.inputs[k - 1];
    const int64_t whole = part.count = block.count / kUnit * kUnit;
    map(call.op, type, part);
    if (whole == block.count) return;
    // The rest goes through copies.
    int64_t copies[4][kUnit] = {};
    const auto copy = [&](void* to, const void* from, int width) {
      std::memcpy(to, from, static_cast<size_t>(block.count - whole) * width);
    };
    for (size_t k = 0; k < call.input_count(); ++k) {
      const int width = ElementBytes(call.input(k).type);
      copy(copies[k], static_cast<const uint8_t*>(block.inputs[k]) + whole * width, width);
    }
    map(call.op, type, {{copies[0], copies[1], copies[2]}, copies[3], kUnit, nullptr});
    const int width = ElementBytes(call.output().type);
    copy(static_cast<uint8_t*>(block.output) + whole * width, copies[3], width);
  });
  return {};
}

constexpr const Operator* kOperators[] = {
    &ops::kAdd,        &ops::kSubtract,  &ops::kMultiply,   &ops::kMaximum, &ops::kMinimum,
    &ops::kBitwiseAnd, &ops::kBitwiseOr, &ops::kBitwiseXor, &ops::kEqual,   &ops::kNotEqual,
    &ops::kLess,       &ops::kLessEqual, &ops::kNegate,     &ops::kAbs,     &ops::kShiftLeft,
    &ops::kShiftRight, &ops::kWhere};

}  // namespace

const FastKernel kIntegerElementwise = {
    "integer elementwise", kOperators, Accepts, Run, nullptr, nullptr, kAnyType};

}  // namespace tallow::simd
#endif
