// The boundary of a method whose file gives it flat lists of named inputs and outputs.
#pragma once

#include <optional>
#include <set>

#include "compiler/frontends/frontend.h"
#include "compiler/frontends/region.h"

namespace tallow::compiler {

struct DeclaredSize {
  int64_t size = -1;      // or -1 if it is free
  std::string name = {};  // free sizes with one name are equal
  Interval bounds = {1, kUnbounded};
  int64_t example = 0;  // if the file has one
};

struct DeclaredInput {
  std::vector<std::string> names;  // the first is kept, and any may be given in input_shapes
  DType type;
  std::optional<std::vector<DeclaredSize>> sizes;
  std::optional<Scale> scale = {};
};

// What the methods of one import share.
class ModelBuilder {
 public:
  ModelBuilder(Module& module, const ImportOptions& options);

  // Throws the refusals, if there are any.
  void Finish(const std::vector<SourceFile>& files);

  Module& module;
  const ImportOptions& options;
  KnownValues known;
  Refusals refusals;

 private:
  friend class MethodBuilder;

  std::vector<std::string> input_names_;
  std::set<std::string> shaped_inputs_;
};

class MethodBuilder {
 public:
  MethodBuilder(ModelBuilder& model, const std::string& name);

  Region& region() { return region_; }

  // The caller's inputs come before all state.
  Expr AddInput(const DeclaredInput& input);
  // From a constant with its first contents. Methods share state by name.
  void AddState(const std::string& name, Expr initial);
  void AddRandomCounter();
  void AddOutput(std::string name, Expr x, const std::optional<Scale>& scale = {});
  // With ImportOptions::taps, adds a last output that is named for the tensor and its node.
  void Tap(const std::string& tensor, const Origin& origin, Expr x);
  void Finish();

 private:
  ModelBuilder& model_;
  Method method_;
  Region region_;
  std::map<std::string, SymInt> named_sizes_;
  std::map<std::string, size_t> state_inputs_;
  std::vector<std::pair<std::string, Expr>> taps_;
};

// As the file has it, but valid UTF-8 with no zero in it.
std::string NameFrom(std::string_view bytes);

// For fixed sizes from a file, before anything is computed from them.
bool IsPossibleShape(const Dims& shape, DType type);

// Of a part of a file, which may be longer than it. Parts may overlap, so what has to be copied
// counts as computed.
Expr ConstantIn(const SourceFile& file, Bytes part, Builder& builder, DType type,
                const Dims& shape);

// The contents of a tensor that a file leaves to be zeros.
Expr ZeroConstant(Builder& builder, DType type, const Dims& shape);

[[noreturn]] void RefuseDamaged(const std::string& path, const std::string& what);

}  // namespace tallow::compiler
