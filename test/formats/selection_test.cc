// The library, built with the header that a release's `tallow select` wrote.
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "test/safety/loaded.h"

namespace tallow::test {
namespace {

TEST(ReleasedSelection, RunsTheModelsThatItWasMadeFor) {
  for (const char* name : kReleased) EXPECT_EQ(Loaded().LoadAndRun(PathOf(name)), 0) << name;
}

TEST(ReleasedSelection, LeavesOutWhatTheyDoNotUse) {
  EXPECT_EQ(Loaded().Load(PathOf("all_xnnpack_float")), CodeOf(Error::kMissingOperator));
}

}  // namespace
}  // namespace tallow::test
