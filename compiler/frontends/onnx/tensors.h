// Reads the contents of an ONNX file's tensors, from the file or from others in its folder.
#pragma once

#include <unordered_map>

#include "compiler/frontends/frontend.h"
#include "compiler/frontends/onnx/model.h"
#include "compiler/ir/builder.h"

namespace tallow::compiler::onnx {

// Throws for a type that Tallow lacks.
DType TypeOf(int64_t code);
// The same, but the levels of 4 and 16 bits that only quantizers use get a wider type.
DType StorageTypeOf(int64_t code);

class TensorReader {
 public:
  TensorReader(const SourceFile& file, Module& module) : file_(file), module_(module) {}

  // In its storage type.
  Expr Read(const TensorProto& tensor, Builder& builder);

 private:
  Data Contents(const TensorProto& tensor, uint64_t bytes, size_t width);
  Data External(const TensorProto& tensor, uint64_t bytes, size_t width);
  const std::shared_ptr<const MappedFile>& Open(Name location);
  [[noreturn]] void RefuseTensor(const TensorProto& tensor, const std::string& what) const;

  const SourceFile& file_;
  Module& module_;
  std::map<Name, std::shared_ptr<const MappedFile>> others_;
  // A function's tensors are read at each call.
  std::unordered_map<const TensorProto*, Data> contents_;
};

}  // namespace tallow::compiler::onnx
