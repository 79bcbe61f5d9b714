#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "tools/cli/command_line.h"
#include "tools/cli/npy.h"
#include "tools/cli/tasks.h"
#include "tools/cli/terminal.h"

namespace tallow::cli {
namespace {

struct Arguments : TaskArguments {
  std::string texts;
  std::string output;
};

// An empty line counts, so that each row is its line's.
std::vector<tallow_text> LinesOf(std::string_view text) {
  std::vector<tallow_text> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = text.substr(0, end);
    lines.push_back({line.data(), line.size()});
    text.remove_prefix(std::min(end + (text.substr(end, 2) == "\r\n" ? 2 : 1), text.size()));
  }
  return lines;
}

void Embed(const Arguments& arguments) {
  compiler::RefuseToReplace({arguments.model, arguments.texts}, arguments.output);
  const std::string text = ReadText(arguments.texts);
  const std::vector<tallow_text> lines = LinesOf(text);
  const ProgressLine progress("embedding " + arguments.texts);
  tallow_embedder* embedder = nullptr;
  Check(tallow_embedder_create_on(arguments.Load().get(), arguments.threads, arguments.device,
                                  &embedder));
  const Handle<tallow_embedder> owner(embedder, tallow_embedder_free);
  const OwnedTensor vectors = OwnedTensor::Allocate(
      TALLOW_FLOAT32,
      {static_cast<int64_t>(lines.size()), static_cast<int64_t>(tallow_embedder_width(embedder))});
  Check(tallow_embedder_embed(embedder, lines.data(), lines.size(),
                              static_cast<float*>(vectors.view.data)));
  FileSet files;
  WriteNpy(vectors.view, arguments.output, files);
  files.Commit();
}

}  // namespace

void AddEmbed(CLI::App& app) {
  const auto given = std::make_shared<Arguments>();
  CLI::App* command = app.add_subcommand("embed", "Turn each line of a text file into a vector");
  given->AddTo(*command);
  command->add_option("texts", given->texts, "A text file")->required();
  command->add_option("-o,--output", given->output, "The .npy file to write")->required();
  SetExamples(*command, {"embed embedder.tlw texts.txt -o vectors.npy"});
  command->callback([given] { Embed(*given); });
}

}  // namespace tallow::cli
