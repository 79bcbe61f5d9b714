#include <filesystem>

#include "compiler/ir/failure.h"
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
  const std::filesystem::path folder = output_folder;
  MakeFolder(output_folder);
  for (size_t i = 0; i < outputs.size(); ++i)
    WriteNpy(outputs[i].view, folder / Text("output_", i, ".npy"));
}

}  // namespace tallow::cli
