// Finds a program's constants and blobs, in its own file and in .ptd files.
#pragma once

#include "compiler/frontends/flat_file.h"
#include "compiler/frontends/pte/program_generated.h"

namespace tallow::compiler::pte {

// Whether it is a .ptd file.
bool IsDataFile(Bytes file);

// Throws for a type that Tallow lacks.
DType TypeOf(const file::Tensor& tensor);
// Its dimensions from outermost to innermost in memory.
List<int> DimOrderOf(const file::Tensor& tensor);

// Bytes of one of the files.
struct Part {
  Part Within(uint64_t offset, uint64_t size) const;
  Expr Constant(Builder& builder, DType type, const Dims& shape) const {
    return ConstantIn(*file, bytes, builder, type, shape);
  }

  const SourceFile* file;
  Bytes bytes;
};

class Storage {
 public:
  // With no .ptd file given, it looks for those in the program's folder when it needs one.
  Storage(const SourceFile& source, std::vector<SourceFile> data_files, Module& module);

  const file::Program& program() const { return program_; }
  uint64_t file_bytes() const { return source_.contents->bytes().size(); }
  Part Blob(const file::Delegate& delegate) const;
  Part Named(const std::string& key);
  // Of a constant, or the first ones of a buffer. Empty if the files have none.
  Expr Contents(const file::Tensor& tensor, Builder& builder);

 private:
  Part Segment(uint32_t index) const;
  void OpenDataFiles();

  const SourceFile& source_;
  const file::Program& program_;
  Module& module_;
  std::vector<SourceFile> data_files_;
  bool has_opened_ = false;
  std::map<std::string, uint32_t> own_segments_;
  std::multimap<std::string, Part> others_;
};

}  // namespace tallow::compiler::pte
