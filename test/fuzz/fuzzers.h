// The fuzzers, which are one program. TALLOW_FUZZER names the one to run.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "runtime/core/span.h"
#include "runtime/core/tensor.h"
#include "runtime/executor/backend.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace tallow::fuzz {

using File = std::vector<uint8_t>;

// Through the C ABI: loads a .tlw file, and runs each method on several shapes.
void RunProgram(Bytes file);
// Runs each kernel or each blob of a .tlw file alone, with each tensor in a block of its own. An
// arena would hide small overruns from the sanitizer, and refuse most changes of shape.
void RunKernels(Bytes file);
void RunBlobs(Bytes file);
// All that the Vulkan delegate does with a blob before it calls Vulkan, for several kinds of
// device.
void LowerVulkanBlobs(Bytes file);
extern const Backend kLoweringBackend;
// Tries a GPU's cache as it is, and with its checksum repaired.
void ReadVulkanCache(Bytes file);
// The input is a list of changes to a real cache, whose own bytes depend on the CPU.
void RunWithCache(Bytes changes);
// Tries a saved state as it is, and with its checksum repaired.
void LoadState(Bytes file);
void CompileModel(Bytes file);
void ParseSize(Bytes text);
void ReadArrays(Bytes file);
void UseTokenizer(Bytes file);
void RenderTemplate(Bytes source);
// Takes a random walk through it, which must be JSON if it is complete.
void FollowSchema(Bytes schema);
void ReadAudio(Bytes file);

class Random {
 public:
  explicit Random(uint32_t seed) : generator_(seed) {}

  size_t Below(size_t count) { return generator_() % count; }
  bool OneIn(size_t count) { return Below(count) == 0; }
  // A number near this one, or one at which code often breaks.
  int64_t Near(int64_t number);

 private:
  std::mt19937 generator_;
};

// These know the structure, and repair checksums.
void MutateProgram(File& file, Random& random);
void MutateBlobs(File& file, Random& random);
void MutateArchive(File& file, Random& random);
void MutateJson(File& file, Random& random);
// These know only the encoding, and no schema.
void MutateProtobuf(File& file, Random& random);
void MutateFlatBuffer(File& file, Random& random);

// Small numbers, with a few that are extreme or not finite unless the variant is 0.
void Fill(const Tensor& tensor, uint32_t variant);

// A path for code that reads only files. It holds these bytes until the next call.
std::string PathOf(Bytes contents);

// While it lives, `cancel` is called after some time. A run that ignores it is a finding.
class Deadline {
 public:
  explicit Deadline(std::function<void()> cancel);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();
};

}  // namespace tallow::fuzz
