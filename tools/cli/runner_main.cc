// The commands that need no compiler, to push to a phone or a board.
#include "tools/cli/command_line.h"

int main(int argc, char** argv) {
  return tallow::cli::Main(
      argc, argv, "tallow-run", "Runs and times compiled PyTorch models.", false,
      [](CLI::App& app) { tallow::cli::SetExamples(app, {"bench model.tlw --profile"}); });
}
