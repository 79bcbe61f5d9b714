#pragma once

#include "runtime/core/cpu_features.h"
#include "runtime/core/memory.h"
#include "runtime/executor/container.h"
#include "schema/debug_generated.h"
#include "schema/program_generated.h"

namespace tallow {

// The name of the state from which a model hashes its random numbers: a 64-bit counter.
inline constexpr const char* kRandomState = "random counter";
// A seed times this is the first counter. Nearby counters would give one sequence, shifted.
inline constexpr uint64_t kSeedFactor = 0xD1342543DE82EF95;

inline constexpr const char* kBaseBody = "base";

// One way to run a method.
struct Body {
  uint32_t id;  // a base body's is its method's index, and the others follow those
  const char* name;
  CpuFeatures cpu_features;
  const schema::Method* code;
};

// The structure of a .tlw file, which can be read without the operators and delegates that it
// needs.
class ProgramFile {
 public:
  // Verifies the file, which must outlive this object. Nothing else may be called unless it
  // succeeds.
  Status Open(Bytes file, Allocator& allocator, Diagnostic& diagnostic);

  const schema::Program& root() const { return *root_; }
  const schema::Debug* debug() const { return debug_; }  // null if stripped
  const Container& container() const { return container_; }

  Status FindMethod(const char* name, Diagnostic& diagnostic, uint32_t* index) const;

  uint32_t body_count() const { return root_->methods()->size() + extra_body_count(); }
  Body body(uint32_t id) const;
  const schema::MethodDebug* debug_of(uint32_t body) const;  // null if stripped

  // Offers a method's bodies, in the file's order, until `take` gives true. Gives whether it did.
  bool OfferBodies(uint32_t method, FunctionRef<bool(const Body&)> take) const;
  // The same, but first those that suit the CPU, and then the rest. With a name, only that one.
  bool OfferBodies(uint32_t method, CpuFeatures cpu, const char* name,
                   FunctionRef<bool(const Body&)> take) const;

  // Adds to a message where in the user's model an instruction came from or, unless it is -1, a
  // node of its blob.
  void AppendOrigin(uint32_t body, uint32_t instruction, int64_t node,
                    Diagnostic& diagnostic) const;

 private:
  // A bundle has only base bodies.
  uint32_t extra_body_count() const {
    return kIsFirmware || root_->bodies() == nullptr ? 0 : root_->bodies()->size();
  }

  Status Align(Allocator& allocator, Diagnostic& diagnostic);
  Status Verify(Diagnostic& diagnostic);

  Container container_;
  Array<uint8_t> aligned_copy_;
  const schema::Program* root_ = nullptr;
  const schema::Debug* debug_ = nullptr;
};

}  // namespace tallow
