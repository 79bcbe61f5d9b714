#pragma once

#include <cstdint>

#include "runtime/executor/program_file.h"
#include "runtime/executor/registry.h"

namespace tallow {

// A verified .tlw file, linked to its operators and delegates. It never changes, so any number of
// threads may share it.
class Program final : public Weights {
  struct Key {};

 public:
  // The file, the registry's tables and the allocator must outlive the program.
  static Status Load(Bytes file, const Registry& registry, Allocator& allocator,
                     Diagnostic& diagnostic, Owned<Program>* program);
  // The same, for a caller that does CheckWeights itself before it makes an executor.
  static Status LoadUnchecked(Bytes file, const Registry& registry, Allocator& allocator,
                              Diagnostic& diagnostic, Owned<Program>* program);

  // Only LoadUnchecked has the key.
  Program(Key /*key*/, const Registry& registry) : registry_(registry) {}

  const ProgramFile& file() const { return file_; }
  const schema::Program& root() const { return file_.root(); }
  const Registry& registry() const { return registry_; }
  // Whether this runtime has all that a body calls. Each method has such a body.
  bool IsLinked(uint32_t body) const { return kIsFirmware || is_linked_[body] != 0; }
  // Whether it calls the backend for GPUs, if this runtime has that.
  bool UsesGpu(const Body& body) const;
  bool IsOnGpu(const schema::Instruction& instruction) const;
  // These two are for what a linked body calls.
  const Operator& op(uint32_t index) const { return *operators_[index]; }
  BackendStore& store(uint32_t backend) const { return *stores_[backend]; }

  // Before the first executor is made. Without a store, fast kernels pack their weights in each
  // run.
  void set_packed_store(PackedStore* store) { packed_store_ = store; }

  const void* Find(uint64_t offset, uint64_t bytes) const override;
  PackedStore* packed_store() const override { return packed_store_; }
  Span<const FastKernel* const> fast_kernels() const override { return registry_.fast_kernels; }

 private:
  enum class Verdict : uint8_t { kUnknown, kAccepted, kRefused };

  Status Link(Allocator& allocator, Diagnostic& diagnostic);
  Status LinkOperator(uint32_t index, Diagnostic& diagnostic);
  Status LinkBody(const schema::Method& code, Span<Verdict> blobs, Allocator& allocator,
                  Diagnostic& diagnostic);
  Status LinkBlob(const schema::Blob& blob, Allocator& allocator, Diagnostic& diagnostic);

  Registry registry_;
  ProgramFile file_;
  PackedStore* packed_store_ = nullptr;
  Array<const Operator*> operators_;
  Array<Owned<BackendStore>> stores_;
  Array<uint8_t> is_linked_;
};

}  // namespace tallow
