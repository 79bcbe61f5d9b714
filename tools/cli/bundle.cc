// The commands that write sources for a build.
#include "tools/bundle/bundle.h"

#include <iostream>

#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "tools/bundle/interface.h"
#include "tools/bundle/selection.h"
#include "tools/cli/commands.h"
#include "tools/cli/files.h"

namespace tallow::cli {
namespace {

void RefuseUsersFile(const std::string& path) {
  if (compiler::KindAt(path) != os::FileInfo::kFile) return;
  MappedFile file;
  if (Diagnostic ignored; !file.Open(path.c_str(), ignored).ok() || file.bytes().empty()) return;
  const std::string first_line(file.bytes().begin(),
                               std::find(file.bytes().begin(), file.bytes().end(), '\n'));
  if (first_line.find(bundle::kMark) != std::string::npos) return;
  throw compiler::Failure(Error::kFileAccess, compiler::Text("'", path, "' is in the way"),
                          "Tallow did not write it, so it will not replace it",
                          "choose another output, or remove the file");
}

std::string NameAfter(const std::string& model) {
  const std::string name = bundle::Sanitized(compiler::ParsePath(model).stem().u8string());
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 ? name
                                                                                 : "model_" + name;
}

void CheckBudget(const char* memory, uint64_t bytes, std::optional<uint64_t> budget) {
  if (!budget || bytes <= *budget) return;
  throw compiler::Failure(
      Error::kOutOfMemory,
      compiler::Text("the bundle needs ", bytes, " bytes of ", memory, ", and the budget is ",
                     *budget),
      "the model is too large for this board",
      "quantize it to int8 with --delegate none, make it smaller, or raise the budget");
}

}  // namespace

void Bundle(const BundleArguments& arguments) {
  const bool is_alone = arguments.models.size() == 1;
  bundle::Request request = {{}, arguments.name, arguments.updatable, arguments.operators};
  if (request.name.empty()) request.name = is_alone ? NameAfter(arguments.models[0]) : "models";
  std::deque<MappedFile> models;
  for (const std::string& model : arguments.models)
    request.models.emplace_back(is_alone ? request.name : NameAfter(model),
                                Map(model, models.emplace_back()));
  const auto [sources, kind, own] = bundle::MakeBundle(request);
  std::cout << request.name << ": " << kind << "\n  flash " << own.flash()
            << " bytes: " << own.constants << " of constants, and about " << own.code
            << " of code\n  RAM   " << own.ram() << " bytes: " << own.arena << " of arena, "
            << own.state << " of state, and about " << own.stack << " of stack\n"
            << std::flush;
  CheckBudget("flash", own.flash(), arguments.max_flash);
  CheckBudget("RAM", own.ram(), arguments.max_ram);
  for (const auto& [name, text] : sources)
    RefuseUsersFile(compiler::JoinPaths(arguments.folder, name));
  FileSet files;
  for (const auto& [name, text] : sources) {
    const std::string path = compiler::JoinPaths(arguments.folder, name);
    MakeFolder(compiler::ParsePath(path).parent_path().u8string());
    files.Add(path, {BytesOf(text.data(), text.size())});
  }
  files.Commit();
}

void Select(const std::vector<std::string>& models, const std::string& header) {
  bundle::Selection selection;
  for (const std::string& model : models) {
    MappedFile file;
    selection.Add(Map(model, file));
  }
  RefuseUsersFile(header);
  const std::string text = selection.Header();
  WriteAtomically(header, {BytesOf(text.data(), text.size())});
}

}  // namespace tallow::cli
