// Files that are damaged, or made to do harm.
#include <cstring>

#include "api/report/report.h"
#include "compiler/emit/emit.h"
#include "test/safety/loaded.h"

namespace tallow::test {
namespace {

using testing::HasSubstr;

TEST(Files, TheFullCheckFindsEachFlippedBit) {
  File file = ReadFile(PathOf("xnnpack"));
  const auto is_sound = [&] {
    Diagnostic diagnostic;
    Container container;
    return OpenContainer(file, diagnostic, &container).ok() &&
           CheckEveryByte(file, container, diagnostic).ok();
  };
  ASSERT_TRUE(is_sound());
  for (size_t bit = 0; bit < 8 * file.size(); ++bit) {
    file[bit / 8] ^= 1 << bit % 8;
    ASSERT_FALSE(is_sound()) << "byte " << bit / 8;
    file[bit / 8] ^= 1 << bit % 8;
  }
}

TEST(Files, OneThatIsTooNewNamesItsVersion) {
  File file = ReadFile(PathOf("none"));
  file[offsetof(schema::Header, format_version)] = 7;
  EXPECT_THAT(MessageOf([&] { report::Describe(file, false); }),
              testing::AllOf(HasSubstr("format version 7"), HasSubstr("upgrade Tallow")));
}

TEST(Files, NoKernelMayWriteOverWhatItReads) {
  TestModel model;
  const Expr x = model.Input({64});
  model.Finish(
      {-Index(Apply(ops::kFloor, x), {63 - model.builder.Iota(64)}, 0) * Apply(ops::kCos, x)});
  File file = model.Compile(false);
  Diagnostic diagnostic;
  ProgramFile opened;
  ASSERT_OK(opened.Open(file, Heap(), diagnostic), diagnostic);
  const schema::Method& method = *opened.root().methods()->Get(0);
  const schema::Instruction& index =
      **std::find_if(method.instructions()->begin(), method.instructions()->end(),
                     [&](const schema::Instruction* step) {
                       return opened.root().operators()->Get(step->target())->str() == "index";
                     });
  const_cast<uint32_t*>(index.outputs()->data())[0] = index.inputs()->Get(0);
  Reseal(file);
  EXPECT_THAT(MessageOf([&] { RunOnce(file, {{{64}, {}}}); }), HasSubstr("over another"));
}

TEST(Files, ABodyMustGiveItsMethodsOutputs) {
  TestModel model;
  const Expr x = model.Input({64});
  model.Finish({Apply(ops::kTanh, x) * x});
  const File sound = model.Compile(true);
  const auto message_after = [&](const auto& change) {
    File file = sound;
    Diagnostic diagnostic;
    ProgramFile opened;
    EXPECT_TRUE(opened.Open(file, Heap(), diagnostic).ok());
    change(*opened.root().bodies()->Get(0)->code());
    Reseal(file);
    return MessageOf([&] { report::Describe(file, false); });
  };
  EXPECT_EQ(message_after([](const schema::Method&) {}), "nothing was thrown");
  const auto drop_output = [](const schema::Method& code) {
    const uint32_t none = 0;
    std::memcpy(const_cast<uint8_t*>(code.outputs()->Data()) - sizeof(none), &none, sizeof(none));
  };
  EXPECT_THAT(message_after(drop_output), HasSubstr("malformed"));
}

// 100,000 tables that share a vector of as many entries.
File Amplified(bool with_strings) {
  constexpr uint32_t kCount = 100000;
  using namespace schema;  // NOLINT(google-build-using-namespace)
  flatbuffers::FlatBufferBuilder builder;
  const auto text = builder.CreateString("add");
  const auto list = [&](auto item, size_t count) {
    return builder.CreateVector(std::vector(count, item));
  };
  const auto input = CreateInput(builder, text, builder.CreateVectorOfStructs<Range>(nullptr, 0),
                                 list(text, kCount));
  const auto instruction =
      CreateInstruction(builder, InstructionKind::Kernel, 0, 0, 0, list(0U, kCount));
  const auto stage = CreateStage(builder, list(flatbuffers::Offset<Binding>(), 0),
                                 list(flatbuffers::Offset<Guard>(), 0), 1, 0, 0, kCount);
  const auto method = CreateMethod(
      builder, text, list(input, with_strings ? kCount / 4 : 0),
      list(flatbuffers::Offset<Output>(), 0), builder.CreateVectorOfStructs(std::vector<Size>(1)),
      list(flatbuffers::Offset<Buffer>(), 0), list(flatbuffers::Offset<Value>(), 0),
      list(instruction, kCount), list(stage, 1), 0, text);
  builder.Finish(CreateProgram(builder, list(text, 1), list(text, 0),
                               list(flatbuffers::Offset<Blob>(), 0),
                               list(flatbuffers::Offset<State>(), 0), list(method, 1)));
  compiler::Sections sections;
  sections.program = {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
  return compiler::Assemble(sections);
}

TEST(Files, SharedVectorsCannotMakeLoadingQuadratic) {
  EXPECT_THAT(MessageOf([] { report::Describe(Amplified(false), false); }), HasSubstr("allowance"));
  EXPECT_THAT(MessageOf([] { report::Describe(Amplified(true), false); }),
              HasSubstr("program is malformed"));
}

TEST(Files, ACacheEntryOfAnotherLengthIsNotUsed) {
  const uint8_t weights[4] = {};
  PackedWeights store(weights, nullptr);
  PackingKey key = {"packer", {const_cast<uint8_t*>(weights), DType::kInt8, {4}}, nullptr, {}, 64};
  const void* packed = store.Insert(key, store.Reserve(key.bytes, nullptr));
  EXPECT_EQ(store.Find(key), packed);
  key.bytes = 128;
  EXPECT_EQ(store.Find(key), nullptr);
}

}  // namespace
}  // namespace tallow::test
