// What holds for every operator. Their results are compared with PyTorch's in test/python.
#include "kernels/operators.h"

#include <random>
#include <set>

#include "gtest/gtest.h"
#include "kernels/cpu/fast_kernels.h"

namespace tallow::test {
namespace {

TEST(Operators, HaveDistinctNames) {
  std::set<std::string> names;
  for (const Operator* op : ops::All()) EXPECT_TRUE(names.insert(op->name).second) << op->name;
}

// A call with arbitrary operands, in memory that has a guard on each side.
class ArbitraryCall {
 public:
  ArbitraryCall(const Operator& op, std::mt19937& generator) : generator_(generator) {
    const size_t inputs = Pick(op.signature.inputs);
    const size_t outputs = Pick(op.signature.outputs);
    Tensor tensor;
    do {
      tensor.type = static_cast<DType>(Pick(0, kTypeCount - 1));
    } while (!Contains(op.types, tensor.type));
    for (int i = Pick(0, 4); i > 0; --i) tensor.shape.Append(Pick(0, 3));
    for (size_t i = 0; i < inputs + outputs; ++i) AddVariant(tensor);
    constexpr int64_t kInts[] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 3, -1, INT64_MAX, INT64_MIN};
    for (size_t i = Pick(op.signature.ints); i > 0; --i)
      sizes_.push_back(kInts[Pick(0, std::size(kInts) - 1)]);
    floats_.resize(Pick(op.signature.floats), Pick(-1, 2));
    for (uint32_t i = 0; i < 64; ++i) ids_.push_back(i);
    frame_ = {tensors_.data(), sizes_.data(), &diagnostic_};
    call_ = {&frame_,
             {ids_.data(), inputs},
             {ids_.data() + inputs, outputs},
             {ids_.data(), sizes_.size()},
             floats_,
             &op};
  }

  // False if the shape function refuses the call.
  bool Run(const Operator& op) {
    if (!CheckCall(op, call_).ok()) return false;
    frame_.scratch = Guarded(frame_.scratch_bytes);
    if (HasWork(call_)) static_cast<void>(op.run(call_));
    KernelFunction fastest = nullptr;
    EXPECT_TRUE(ChooseKernel(simd::kFastKernels, nullptr, call_, &fastest).ok());
    frame_.scratch = Guarded(frame_.scratch_bytes);
    static_cast<void>(fastest(call_));
    for (const std::vector<uint8_t>& block : blocks_) {
      EXPECT_EQ(std::count(block.begin(), block.begin() + kGuard, kMark) +
                    std::count(block.end() - kGuard, block.end(), kMark),
                2 * kGuard)
          << op.name;
    }
    return true;
  }

 private:
  static constexpr int kGuard = 64;
  static constexpr uint8_t kMark = 0xa5;

  int Pick(int low, int high) { return std::uniform_int_distribution(low, high)(generator_); }
  size_t Pick(Arity arity) { return Pick(arity.min, std::min<int>(arity.max, arity.min + 5)); }

  void AddVariant(Tensor tensor) {
    if (Pick(0, 3) == 0) tensor.type = Pick(0, 1) == 0 ? DType::kInt64 : DType::kBool;
    if (Pick(0, 3) == 0) tensor.shape.rank = Pick(0, tensor.rank());
    if (Pick(0, 2) == 0) tensor.shape[Pick(0, 3)] = Pick(0, 3);
    tensor.data = Guarded(tensor.bytes());
    for (size_t i = 0; i < tensor.bytes(); i += ElementBytes(tensor.type))
      tensor.as<uint8_t>()[i] = Pick(0, 3);
    tensors_.push_back(tensor);
  }

  void* Guarded(size_t bytes) {
    std::vector<uint8_t>& block = blocks_.emplace_back(kGuard + bytes + kGuard, kMark);
    std::fill_n(block.data() + kGuard, bytes, 0);
    return block.data() + kGuard;
  }

  std::mt19937& generator_;
  std::vector<std::vector<uint8_t>> blocks_;
  std::vector<Tensor> tensors_;
  std::vector<int64_t> sizes_;
  std::vector<double> floats_;
  std::vector<uint32_t> ids_;
  Diagnostic diagnostic_;
  Frame frame_;
  KernelContext call_;
};

TEST(Operators, WriteOnlyWithinTheirOperandsWhateverTheShapeFunctionAccepts) {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  int accepted = 0;
  for (const Operator* op : ops::All()) {
    for (int trial = 0; trial < 3000; ++trial)
      accepted += ArbitraryCall(*op, generator).Run(*op) ? 1 : 0;
  }
  EXPECT_GT(accepted, 50000);
}

}  // namespace
}  // namespace tallow::test
