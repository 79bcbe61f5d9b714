#include <filesystem>

#include "runtime/executor/size_arithmetic.h"
#include "runtime/platform/system.h"
#include "runtime/platform/threads.h"
#include "test/test_model.h"

namespace tallow::test {
namespace {

using testing::HasSubstr;

TEST(Diagnostic, FormatsValuesAndAddsTheUsualCauseAndFix) {
  Diagnostic diagnostic;
  const Status status = TALLOW_FAIL(diagnostic, kBadCall, "{} {} {} {}", INT64_MIN, "text",
                                    DType::kInt8, Shape({2, 0}));
  EXPECT_EQ(status.error(), Error::kBadCall);
  EXPECT_STREQ(diagnostic.text(),
               "-9223372036854775808 text int8 [2, 0]\n  cause: the calling code passed a wrong "
               "argument\n  fix:   correct the call");
}

TEST(Diagnostic, CutsALongMessageShort) {
  Diagnostic diagnostic;
  EXPECT_FALSE(TALLOW_FAIL(diagnostic, kBadCall, "{}", std::string(5000, 'a').c_str()).ok());
  EXPECT_EQ(diagnostic.text(), std::string(1023, 'a'));
}

TEST(Arena, AlignsAndRefusesWhatDoesNotFit) {
  alignas(kDataAlignment) uint8_t block[3 * kDataAlignment];
  Arena arena({block + 1, sizeof(block) - 1});
  EXPECT_EQ(arena.Allocate(1), block + kDataAlignment);
  EXPECT_EQ(arena.Allocate(SIZE_MAX), nullptr);
  EXPECT_EQ(arena.Allocate(kDataAlignment + 1), nullptr);
  EXPECT_EQ(arena.Allocate(kDataAlignment), block + 2 * kDataAlignment);
}

TEST(Shape, IsInvalidIfAnyProductOverflowsEvenBesideAZero) {
  EXPECT_TRUE(IsValidShape({3, 0}, DType::kFloat32));
  EXPECT_FALSE(IsValidShape({-1}, DType::kFloat32));
  EXPECT_FALSE(IsValidShape({0, int64_t{1} << 40, int64_t{1} << 40}, DType::kBool));
}

TEST(SizeArithmetic, RoundsAsPythonDoesAndReportsWhatIsUndefined) {
  int64_t result = 0;
  EXPECT_TRUE(ApplySizeOp(schema::SizeOp::FloorDivide, -7, 2, &result) && result == -4);
  EXPECT_TRUE(ApplySizeOp(schema::SizeOp::Modulo, 7, -3, &result) && result == -2);
  EXPECT_FALSE(ApplySizeOp(schema::SizeOp::FloorDivide, 1, 0, &result));
  EXPECT_FALSE(ApplySizeOp(schema::SizeOp::FloorDivide, INT64_MIN, -1, &result));
  EXPECT_FALSE(ApplySizeOp(schema::SizeOp::Multiply, INT64_MAX, 2, &result));
  EXPECT_FALSE(ApplySizeOp(schema::SizeOp::FloatFloor, BitsOf(1e300), 0, &result));
}

TEST(Threads, RunsEachIndexOnceAndRefusesAnImpossibleCount) {
  Diagnostic diagnostic;
  Threads threads;
  EXPECT_FALSE(threads.Start(-1, diagnostic).ok());
  EXPECT_THAT(diagnostic.text(), HasSubstr("-1 threads"));
  ASSERT_OK(threads.Start(3, diagnostic), diagnostic);
  std::vector<int> visits(100);
  threads.ParallelFor(100,
                      [&](int thread, int64_t index) { visits[index] += thread < 3 ? 1 : 100; });
  EXPECT_THAT(visits, testing::Each(1));
}

#ifdef __linux__
TEST(Threads, TheDefaultKeepsWithinTheAffinity) {
  cpu_set_t before;
  cpu_set_t one;
  ASSERT_EQ(sched_getaffinity(0, sizeof(before), &before), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  // The other threads count too, and QEMU has one of its own.
  const auto bind_process = [](const cpu_set_t& cores) {
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
      sched_setaffinity(std::stoi(thread.path().filename()), sizeof(cores), &cores);
  };
  bind_process(one);
  EXPECT_EQ(os::DefaultThreadCount(), 1);
  bind_process(before);
  EXPECT_LE(os::DefaultThreadCount(), CPU_COUNT(&before));
}
#endif

}  // namespace
}  // namespace tallow::test
