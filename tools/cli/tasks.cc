#include "tools/cli/tasks.h"

#include "tools/cli/command_line.h"
#include "tools/cli/owned_tensor.h"

namespace tallow::cli {

void TaskArguments::AddTo(CLI::App& command) {
  command.add_option("model", model, "A .tlw file from tallow-pretrained")->required();
  command.add_option("--threads", threads, "The default is one for each fast core")
      ->check(CLI::Range(1, 1024));
  AddDevice(command, device);
  command.add_option("--cache-dir", cache_dir, "Keep packed weights here, to start sooner")
      ->type_name("DIR");
}

Handle<tallow_program> TaskArguments::Load() const {
  const tallow_program_options options = {sizeof(options), nullptr, 0,
                                          cache_dir.empty() ? nullptr : cache_dir.c_str(), 0};
  tallow_program* program = nullptr;
  Check(tallow_program_load(model.c_str(), &options, &program));
  return {program, tallow_program_free};
}

}  // namespace tallow::cli
