#include "compiler/ir/paths.h"
#include "tools/cli/files.h"
#include "tools/cli/model.h"
#include "tools/cli/npy.h"
#include "tools/cli/terminal.h"

namespace tallow::cli {

using compiler::Text;

void Run(const CallArguments& arguments, const std::string& output_folder) {
  const ProgressLine progress("running " + arguments.model);
  Model model(arguments);
  const Tensors outputs = model.Call(model.ReadInputs());
  const auto path_of = [&](size_t i) {
    return compiler::JoinPaths(output_folder, Text("output_", i, ".npy"));
  };
  // First, as a path may lead through a folder that is not there yet.
  MakeFolder(output_folder);
  for (size_t i = 0; i < outputs.size(); ++i)
    compiler::RefuseToReplace(arguments.Files(), path_of(i));
  FileSet files;
  for (size_t i = 0; i < outputs.size(); ++i) WriteNpy(outputs[i].view, path_of(i), files);
  files.Commit();
}

}  // namespace tallow::cli
