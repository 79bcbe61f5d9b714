// The commands that need no compiler, to push to a phone or a board.
#include <cstdio>

#include "api/gpu_library.h"
#include "tools/cli/command_line.h"

int main(int argc, char** argv) {
  tallow::find_gpu_entry = [](tallow::Span<char> reason) -> tallow::GpuEntry {
    std::snprintf(reason.data(), reason.size(), "tallow-run is linked statically");
    return nullptr;
  };
  return tallow::cli::Main(
      argc, argv, "tallow-run", "Runs and times compiled PyTorch models.", false,
      [](CLI::App& app) { tallow::cli::SetExamples(app, {"bench model.tlw --profile"}); });
}
