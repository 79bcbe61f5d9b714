#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "test/fuzz/fuzzers.h"

namespace tallow::fuzz {
namespace {

struct Fuzzer {
  const char* name;
  void (*run)(Bytes);
  void (*mutate)(File&, Random&);  // null for libFuzzer's own changes
};

const Fuzzer& Chosen() {
  static constexpr Fuzzer kFuzzers[] = {{"program", RunProgram, MutateProgram},
                                        {"kernels", RunKernels, MutateProgram},
                                        {"blobs", RunBlobs, MutateBlobs},
                                        {"cache", RunWithCache, nullptr},
                                        {"vulkan", LowerVulkanBlobs, MutateBlobs},
                                        {"vulkan_cache", ReadVulkanCache, nullptr},
                                        {"pt2", CompileModel, MutateArchive},
                                        {"onnx", CompileModel, MutateProtobuf},
                                        {"tflite", CompileModel, MutateFlatBuffer},
                                        {"pte", CompileModel, MutateFlatBuffer},
                                        {"sizes", ParseSize, nullptr},
                                        {"arrays", ReadArrays, nullptr},
                                        {"state", LoadState, nullptr},
                                        {"tokenizer", UseTokenizer, MutateJson},
                                        {"template", RenderTemplate, nullptr},
                                        {"schema", FollowSchema, MutateJson},
                                        {"audio", ReadAudio, nullptr}};
  const char* name = std::getenv("TALLOW_FUZZER");
  for (const Fuzzer& fuzzer : kFuzzers) {
    if (name != nullptr && std::strcmp(name, fuzzer.name) == 0) return fuzzer;
  }
  static_cast<void>(std::fputs("error: TALLOW_FUZZER names no fuzzer; use tools/fuzz\n", stderr));
  std::exit(2);
}

}  // namespace
}  // namespace tallow::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tallow::fuzz::Chosen().run({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  const auto mutate = tallow::fuzz::Chosen().mutate;
  if (mutate == nullptr) return LLVMFuzzerMutate(data, size, most);
  tallow::fuzz::File file(data, data + size);
  tallow::fuzz::Random random(seed);
  mutate(file, random);
  if (file.size() > most) return size;
  std::copy(file.begin(), file.end(), data);
  return file.size();
}
