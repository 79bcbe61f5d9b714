// What must hold on each operating system.
#include <random>
#include <set>

#include "runtime/platform/atomic_file.h"
#include "runtime/platform/file_watch.h"
#include "runtime/platform/glob.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/mapped_file.h"
#include "runtime/platform/streams.h"
#include "test/test_model.h"

#ifndef _WIN32
#include <fnmatch.h>
#endif

namespace tallow::test {
namespace {

using testing::HasSubstr;

std::string TextOf(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

class Files : public testing::Test {
 protected:
  // It is longer than Windows once allowed, and no code page has all its characters.
  void SetUp() override {
    const std::string part = "/Модели 模型 😀 " + std::string(100, 'x');
    folder_ = testing::TempDir() + std::to_string(os::ProcessId()) + part + part + part +
              testing::UnitTest::GetInstance()->current_test_info()->name();
    path_ = folder_ + "/é.tlw";
    ASSERT_TRUE(os::MakeFolder(folder_.c_str(), os::Access::kOwnerOnly));
    for (const std::string& name : Names()) ASSERT_TRUE(os::Remove((folder_ + "/" + name).c_str()));
  }

  Status Write(const std::string& path, const std::string& text, bool commits = true) {
    AtomicFile file;
    TALLOW_TRY(file.Open(path.c_str(), diagnostic_));
    TALLOW_TRY(file.Write(BytesOf(text.data(), text.size()), diagnostic_));
    return commits ? file.Commit(diagnostic_) : file.Finish(diagnostic_);
  }

  std::set<std::string> Names() {
    std::set<std::string> names;
    EXPECT_TRUE(os::ListFolder(folder_.c_str(), [&](const char* name) {
      if (name[0] != '.') names.insert(name);
    }));
    return names;
  }

  std::string folder_;
  std::string path_;
  Diagnostic diagnostic_;
};

TEST_F(Files, AppearWholeOrNotAtAll) {
  const std::string text("a\r\n\n\x1a\0b", 7);
  ASSERT_TRUE(Write(path_, text).ok()) << diagnostic_.text();
  ASSERT_TRUE(Write(path_, "dropped", false).ok());
  EXPECT_EQ(os::ReadStream(path_.c_str()), text);
  EXPECT_THAT(Names(), testing::ElementsAre("é.tlw"));
  os::Path full;
  ASSERT_TRUE(os::FullPath((folder_ + "/./é.tlw").c_str(), full));
  EXPECT_THAT(full, testing::EndsWith(path_.substr(path_.size() - 200)));
}

TEST_F(Files, CanBeReplacedWhileMapped) {
  ASSERT_TRUE(Write(path_, "old").ok());
  {
    FileWatch watch;
    MappedFile file(watch);
    ASSERT_TRUE(file.Open(path_.c_str(), diagnostic_).ok());
    ASSERT_TRUE(Write(path_, "newer").ok()) << diagnostic_.text();
    EXPECT_EQ(os::ReadStream(path_.c_str()), "newer");
    EXPECT_TRUE(watch.Holds([&] { return TextOf(file.bytes()) == "old"; }));
    file.Release(file.bytes());
    EXPECT_EQ(TextOf(file.bytes()), "old");
  }
  EXPECT_THAT(Names(), testing::ElementsAre("é.tlw"));
}

TEST_F(Files, CanBeMappedInPart) {
  ASSERT_TRUE(Write(path_, std::string(70'004, ' ') + "part and more").ok());
  const int descriptor = os::OpenToRead(path_.c_str());
  MappedFile file;
  ASSERT_TRUE(file.OpenPart(descriptor, 70'004, 4, diagnostic_).ok()) << diagnostic_.text();
  os::Close(descriptor);
  EXPECT_EQ(TextOf(file.bytes()), "part");
  for (const int closed : {descriptor, -1, 1 << 20})
    EXPECT_EQ(MappedFile().OpenPart(closed, 0, 4, diagnostic_).error(), Error::kFileAccess);
}

TEST_F(Files, FailuresNameTheirCause) {
  EXPECT_EQ(Write(folder_ + "/none/a", "").error(), Error::kFileAccess);
  EXPECT_THAT(diagnostic_.text(), HasSubstr("Модели"));
  for (const std::string& path : {path_, folder_ + "/\xff", std::string(5000, 'a'), std::string()})
    EXPECT_EQ(MappedFile().Open(path.c_str(), diagnostic_).error(), Error::kFileAccess);
  EXPECT_EQ(Write(folder_, "").error(), Error::kFileAccess);
  EXPECT_EQ(Write("", "").error(), Error::kFileAccess);
  EXPECT_FALSE(MappedFile().Open(testing::TempDir().c_str(), diagnostic_).ok());
  EXPECT_THAT(diagnostic_.text(), HasSubstr("folder"));
  ASSERT_TRUE(Write(path_, "").ok());
  EXPECT_FALSE(os::MakeFolder(path_.c_str(), os::Access::kUsual));
  EXPECT_FALSE(os::MakeFolder((path_ + "/a").c_str(), os::Access::kUsual));
}

TEST(Heap, ZeroesJustWhatItIsGiven) {
  Array<uint8_t> memory;
  Diagnostic diagnostic;
  ASSERT_TRUE(memory.Reset(Heap(), 3'000'002, diagnostic).ok());
  std::fill(memory.begin(), memory.end(), 1);
  ZeroLazily({memory.data() + 1, memory.size() - 2});
  EXPECT_EQ(std::count(memory.begin(), memory.end(), 0), 3'000'000);
  EXPECT_EQ(memory[0] + memory[memory.size() - 1], 2);
}

TEST(Glob, HasStarsMarksAndSets) {
  EXPECT_TRUE(MatchesGlob("*.lora_*", "a.b.lora_A.weight"));
  EXPECT_TRUE(MatchesGlob("l.[0-2].?", "l.1.é"));
  EXPECT_FALSE(MatchesGlob("l.[!0-2].*", "l.1.a"));
  EXPECT_FALSE(MatchesGlob("*a*a*a*a*a*a*a*a*b", std::string(1000, 'a')));
}

#ifdef __GLIBC__
TEST(Glob, AgreesWithTheCLibrary) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat
  const auto join = [&](const std::vector<const char*>& parts) {
    std::string text;
    for (auto count = random() % 6; count > 0; --count) text += parts[random() % parts.size()];
    return text;
  };
  for (int i = 0; i < 20'000; ++i) {
    const std::string pattern = join({"a", "b", "*", "*", "?", "[a-b]", "[!a]", "[]c]", "[c-]"});
    const std::string name = join({"a", "b", "c", "]", "-"});
    ASSERT_EQ(MatchesGlob(pattern, name), fnmatch(pattern.c_str(), name.c_str(), 0) == 0)
        << pattern << " " << name;
  }
}
#endif

}  // namespace
}  // namespace tallow::test
