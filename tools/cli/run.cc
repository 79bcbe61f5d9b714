#include <filesystem>

#include "compiler/ir/failure.h"
#include "tools/cli/model.h"
#include "tools/cli/npy.h"

namespace tallow::cli {

using compiler::Failure;
using compiler::Text;

void Run(const CallArguments& arguments, const std::string& output_folder) {
  Model model(arguments);
  const Tensors outputs = model.Call(model.ReadInputs());
  const std::filesystem::path folder = output_folder;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw Failure::Usual(Error::kFileAccess,
                         Text("cannot make the folder '", output_folder, "': ", error.message()));
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    WriteNpy(outputs[i].view, folder / Text("output_", i, ".npy"));
}

}  // namespace tallow::cli
