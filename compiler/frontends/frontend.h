// A front end reads one format of model, and calls the builders of compiler/ir.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "runtime/platform/mapped_file.h"

namespace tallow::compiler {

inline constexpr const char* kAdviceToExport =
    "load the model in PyTorch 2.9 or later, and save it with "
    "torch.export.save(torch.export.export(model.eval(), example_inputs), \"model.pt2\")";

struct Source {
  std::string path;
  // If empty, "forward" for a file's only program, and else the programs' names.
  std::string method;
  // By a weight's name: text that is the same for one tensor, whatever other methods call it.
  std::map<std::string, std::string> identities = {};
};

struct SourceFile : Source {
  std::shared_ptr<const MappedFile> contents;
};

struct ImportOptions {
  // The weights that a method writes to become its last inputs, in place of state.
  bool state_as_inputs = false;
  // Patterns for the names of weights that become state, though no method writes to them.
  std::vector<std::string> replaceable = {};
  // By an input's name. A size of -1 is free.
  std::map<std::string, std::vector<int64_t>> input_shapes = {};
  // Makes an output of each node's results, for comparing them with another runtime's.
  bool taps = false;
};

class Frontend {
 public:
  virtual ~Frontend() = default;

  // As people call the format, such as ".pt2".
  virtual const char* name() const = 0;
  virtual bool Recognizes(Bytes file) const = 0;

  // Adds the files' methods and state to the module. A constant may keep the file's order of
  // elements, if its dim_order says so. Throws a Refusal that lists all that cannot be compiled.
  virtual void Import(const std::vector<SourceFile>& files, const ImportOptions& options,
                      Module& module) const = 0;
};

}  // namespace tallow::compiler
