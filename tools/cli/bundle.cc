// The commands that write sources for a build.
#include "tools/bundle/bundle.h"

#include <filesystem>
#include <fstream>

#include "compiler/ir/failure.h"
#include "tools/bundle/interface.h"
#include "tools/bundle/selection.h"
#include "tools/cli/commands.h"
#include "tools/cli/files.h"

namespace tallow::cli {
namespace {

void RefuseUsersFile(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  std::string first_line;
  if (!std::getline(std::ifstream(path), first_line) ||
      first_line.find(bundle::kMark) != std::string::npos)
    return;
  throw compiler::Failure(Error::kFileAccess, compiler::Text("'", path.string(), "' is in the way"),
                          "Tallow did not write it, so it will not replace it",
                          "choose another output, or remove the file");
}

std::string NameAfter(const std::filesystem::path& model) {
  const std::string name = bundle::Sanitized(model.stem());
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 ? name
                                                                                 : "model_" + name;
}

}  // namespace

void Bundle(const std::string& model, const std::string& folder, const std::string& name) {
  MappedFile file;
  const auto sources = bundle::MakeBundle(Map(model, file), name.empty() ? NameAfter(model) : name);
  const std::filesystem::path parent = folder;
  MakeFolder(folder);
  FileSet files;
  for (const auto& [own_name, text] : sources) {
    RefuseUsersFile(parent / own_name);
    files.Add(parent / own_name, {BytesOf(text.data(), text.size())});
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
