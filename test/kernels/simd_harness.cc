#include "test/kernels/simd_harness.h"

#include <cstring>
#include <set>

#include "test/kernels/emulated_amx.h"
#include "test/kernels/odd_tiles.h"
#include "test/turns.h"

namespace tallow::test {
namespace {

bool MayMultiplyNarrowly(const compiler::Node& node) {
  if (node.op == &ops::kAttention || node.op == &ops::kStridedAttention) {
    return (ops::Decode<ops::AttentionAttrs>(node).flags &
            (ops::kMayRound | ops::kMayScoreInBytes)) != 0;
  }
  return node.op->cost != nullptr && node.inputs.size() > 1 && node.inputs[1]->type != kFloat;
}

}  // namespace

// Memory starts as NaN, and has a guard after it.
Values Evaluate(const compiler::Node& node, const FastKernel* expected, int threads,
                std::vector<uint8_t>* first_bytes) {
  constexpr size_t kGuard = 256;
  constexpr uint8_t kMark = 0x5a;
  Diagnostic diagnostic;
  const compiler::ExampleCall example(node, diagnostic);
  KernelContext call = example.call();
  std::vector<Tensor> tensors(call.frame->tensors,
                              call.frame->tensors + call.input_count() + call.output_count());
  Turns pool(threads);
  Frame frame = {tensors.data(), call.frame->sizes, &diagnostic, &pool};
  call.frame = &frame;
  KernelFunction run = nullptr;
  EXPECT_TRUE(CheckCall(*node.op, call).ok()) << diagnostic.text();
  EXPECT_TRUE(
      ChooseKernel({&expected, expected != nullptr ? size_t{1} : 0}, nullptr, call, &run).ok());
  EXPECT_EQ(call.fast, expected);

  std::vector<std::vector<uint8_t>> blocks;
  const auto allocate = [&](size_t bytes) {
    std::vector<uint8_t>& block = blocks.emplace_back(bytes, 0xff);
    block.resize(bytes + kGuard, kMark);
    return block.data();
  };
  // With no padding after them, so that a sanitizer sees a kernel that reads too far.
  std::vector<std::vector<uint8_t>> inputs;
  for (const uint32_t id : call.input_ids) {
    const uint8_t* bytes = tensors[id].as<uint8_t>();
    tensors[id].data = inputs.emplace_back(bytes, bytes + tensors[id].bytes()).data();
  }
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
  if (first_bytes != nullptr)
    first_bytes->assign(call.output().as<uint8_t>(),
                        call.output().as<uint8_t>() + call.output().bytes());
  Values results;
  for (const uint32_t id : call.output_ids) {
    const Tensor& output = tensors[id];
    const size_t start = results.size();
    results.resize(start + output.count());
    ops::ConvertPortably(
        {output.data, output.type, results.data() + start, kFloat, output.count()});
  }
  return results;
}

std::vector<const simd::Microkernel*> AllMicrokernels() {
  std::vector<const simd::Microkernel*> all;
  const auto add = [&](auto table) { all.insert(all.end(), table.begin(), table.end()); };
  add(simd::gemm_kernels);
  add(simd::qgemm_kernels);
  add(simd::direct_kernels);
  add(simd::depthwise_kernels);
  return all;
}

void ForEachChoiceOfMicrokernels(const std::function<void(const std::string& name)>& visit,
                                 const compiler::Node* node) {
  const bool is_float = node != nullptr && !MayMultiplyNarrowly(*node);
  const CpuFeatures cpu = simd::Cpu();
  std::set<CpuFeatures> seen;
  for (const simd::Microkernel* row : AllMicrokernels()) {
    if (is_float && std::strncmp(row->name, "f32", 3) != 0) continue;
    if (!HasAll(cpu, row->needs) || !seen.insert(row->needs).second) continue;
    simd::MaskCpu(row->needs);
    visit(row->name);
    if (!HasAll(cpu, kArm64) || (row->needs & (kI8mm | kArmBf16 | kSme2)) != 0) continue;
    const uint32_t kinds =
        std::exchange(simd::in_order_kinds, simd::in_order_kinds != 0 ? 0 : UINT32_MAX);
    visit(std::string(row->name) + " on the other kind of core");
    simd::in_order_kinds = kinds;
  }
  simd::MaskCpu(cpu);
  const auto gemm = std::exchange(simd::gemm_kernels, OddGemm());
  const auto qgemm = std::exchange(simd::qgemm_kernels, OddQgemmOfPairs());
  visit("odd tiles of pairs");
  simd::gemm_kernels = gemm;
  simd::qgemm_kernels = OddQgemmOfQuads();
  if (!is_float) visit("odd tiles of quads");
  simd::qgemm_kernels = EmulatedAmx();
  if (!is_float) visit("emulated AMX");
  simd::qgemm_kernels = qgemm;
}

void CompareExactly(const FastKernel& kernel, const Expr& x) {
  const compiler::Node& node = *x.value()->producer;
  std::vector<uint8_t> expected;
  Evaluate(node, nullptr, 1, &expected);
  ForEachChoiceOfMicrokernels(
      [&](const std::string& choice) {
        for (const int threads : {1, 3}) {
          std::vector<uint8_t> actual;
          Evaluate(node, &kernel, threads, &actual);
          const auto at =
              std::mismatch(actual.begin(), actual.end(), expected.begin()).first - actual.begin();
          EXPECT_EQ(at, static_cast<ptrdiff_t>(actual.size()))
              << node.op->name << " of " << node.inputs[0]->Describe() << " to "
              << x.value()->Describe() << " (" << compiler::Join(node.ints) << ") on " << choice
              << ", " << threads << " threads";
        }
      },
      &node);
}

void Compare(const FastKernel& kernel, const Expr& x, float tolerance, float floor,
             bool (*applies)()) {
  const compiler::Node& node = *x.value()->producer;
  const Values expected = Evaluate(node, nullptr, 1);
  int comparisons = 0;
  ForEachChoiceOfMicrokernels(
      [&](const std::string& choice) {
        if (applies != nullptr && !applies()) return;
        ++comparisons;
        for (const int threads : {1, 3}) {
          const Values actual = Evaluate(node, &kernel, threads);
          const auto [got, want] =
              std::mismatch(actual.begin(), actual.end(), expected.begin(), [&](float a, float b) {
                if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
                return std::fabs(a - b) <= tolerance * std::max(std::fabs(b), floor);
              });
          EXPECT_TRUE(got == actual.end())
              << node.op->name << " " << x.value()->Describe() << " (" << compiler::Join(node.ints)
              << ") on " << choice << ", " << threads << " threads: " << *got << " is not " << *want
              << " at " << got - actual.begin();
        }
      },
      &node);
  EXPECT_GT(comparisons, 0) << kernel.name << " was compared with nothing";
}

}  // namespace tallow::test
