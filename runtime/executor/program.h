#pragma once

#include <cstdint>

#include "runtime/core/memory.h"
#include "runtime/executor/container.h"
#include "runtime/executor/registry.h"
#include "schema/debug_generated.h"
#include "schema/program_generated.h"

namespace tallow {

// A verified .tlw file. It never changes, so any number of threads may share it.
class Program final : public Weights {
  struct Key {};

 public:
  // The file, the registry's tables and the allocator must outlive the program.
  static Status Load(Bytes file, const Registry& registry, Allocator& allocator,
                     Diagnostic& diagnostic, Owned<Program>* program);

  // Only Load has the key.
  Program(Key /*key*/, const Registry& registry) : registry_(registry) {}

  const schema::Program& root() const { return *root_; }
  const schema::Debug* debug() const { return debug_; }  // null if stripped
  const Container& container() const { return container_; }
  const Registry& registry() const { return registry_; }
  const Operator& op(uint32_t index) const { return *operators_[index]; }
  BackendStore& store(uint32_t backend) const { return *stores_[backend]; }

  Status FindMethod(const char* name, Diagnostic& diagnostic, uint32_t* index) const;
  const void* Find(uint64_t offset, uint64_t bytes) const override;

  // Adds to a message where in the user's model an instruction came from.
  void AppendOrigin(uint32_t method, uint32_t instruction, Diagnostic& diagnostic) const;

 private:
  Status Align(Allocator& allocator, Diagnostic& diagnostic);
  Status Verify(Diagnostic& diagnostic);
  Status Link(Allocator& allocator, Diagnostic& diagnostic);

  Registry registry_;
  Container container_;
  Array<uint8_t> aligned_copy_;
  const schema::Program* root_ = nullptr;
  const schema::Debug* debug_ = nullptr;
  Array<const Operator*> operators_;
  Array<Owned<BackendStore>> stores_;
};

}  // namespace tallow
