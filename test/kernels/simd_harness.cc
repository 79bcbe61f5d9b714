#include "test/kernels/simd_harness.h"

#include <cstring>

#include "hwy/targets.h"
#include "kernels/dsp/int8_layers.h"

namespace tallow::test {

// Memory starts as NaN, and has a guard after it.
Values Evaluate(const compiler::Node& node, const FastKernel* expected, int threads) {
  constexpr size_t kGuard = 256;
  constexpr uint8_t kMark = 0x5a;
  Diagnostic diagnostic;
  const compiler::ExampleCall example(node, diagnostic);
  Call call = example.call();
  std::vector<Tensor> tensors(call.frame->tensors,
                              call.frame->tensors + call.input_count() + call.output_count());
  Turns pool(threads);
  Frame frame = {tensors.data(), call.frame->sizes, &diagnostic, &pool};
  call.frame = &frame;
  KernelFunction run = nullptr;
  EXPECT_TRUE(CheckCall(*node.op, call).ok()) << diagnostic.text();
  Span<const FastKernel* const> all = simd::kFastKernels;
  if (std::count(all.begin(), all.end(), expected) == 0) all = dsp::kFastKernels;
  EXPECT_TRUE(
      ChooseKernel({all.data(), expected != nullptr ? all.size() : 0}, nullptr, call, &run).ok());
  EXPECT_EQ(call.fast, expected);

  std::vector<std::vector<uint8_t>> blocks;
  const auto allocate = [&](size_t bytes) {
    std::vector<uint8_t>& block = blocks.emplace_back(bytes, 0xff);
    block.resize(bytes + kGuard, kMark);
    return block.data();
  };
  for (const uint32_t id : call.output_ids) tensors[id].data = allocate(tensors[id].bytes());
  if (node.op->Has(kAddsResidual) && call.input_count() == node.op->signature.inputs.max &&
      threads > 1) {
    Tensor& residual = tensors[call.input_count() - 1];
    residual.data = std::memcpy(call.output().data, residual.data, residual.bytes());
  }
  frame.scratch = allocate(frame.scratch_bytes);
  EXPECT_TRUE(run(call).ok());
  for (const auto& block : blocks)
    EXPECT_EQ(std::count(block.end() - kGuard, block.end(), kMark), kGuard);
  Values results;
  for (const uint32_t id : call.output_ids) {
    const Tensor& output = tensors[id];
    for (int64_t i = 0; i < output.count(); ++i) {
      results.push_back(output.type == DType::kInt8 ? static_cast<float>(output.as<int8_t>()[i])
                                                    : output.as<float>()[i]);
    }
  }
  return results;
}

void Compare(const FastKernel& kernel, const Expr& x, float tolerance, float floor,
             bool (*applies)()) {
  const compiler::Node& node = *x.value()->producer;
  const Values expected = Evaluate(node, nullptr, 1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    if (applies != nullptr && !applies()) continue;
    for (const int threads : {1, 3}) {
      const Values actual = Evaluate(node, &kernel, threads);
      const auto [got, want] =
          std::mismatch(actual.begin(), actual.end(), expected.begin(), [&](float a, float b) {
            if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
            return std::fabs(a - b) <= tolerance * std::max(std::fabs(b), floor);
          });
      EXPECT_TRUE(got == actual.end())
          << node.op->name << " " << x.value()->Describe() << " (" << compiler::Join(node.ints)
          << ") on " << hwy::TargetName(target) << ", " << threads << " threads: " << *got
          << " is not " << *want << " at " << got - actual.begin();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace tallow::test
