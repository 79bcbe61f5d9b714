#pragma once

#include "runtime/core/memory.h"
#include "runtime/executor/container.h"
#include "schema/debug_generated.h"
#include "schema/program_generated.h"

namespace tallow {

// The name of the state from which a model hashes its random numbers: a 64-bit counter.
inline constexpr const char* kRandomState = "random counter";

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

  // Adds to a message where in the user's model an instruction came from.
  void AppendOrigin(uint32_t method, uint32_t instruction, Diagnostic& diagnostic) const;

 private:
  Status Align(Allocator& allocator, Diagnostic& diagnostic);
  Status Verify(Diagnostic& diagnostic);

  Container container_;
  Array<uint8_t> aligned_copy_;
  const schema::Program* root_ = nullptr;
  const schema::Debug* debug_ = nullptr;
};

}  // namespace tallow
