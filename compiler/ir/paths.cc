#include "compiler/ir/paths.h"

#include "compiler/ir/failure.h"

namespace tallow::compiler {

std::filesystem::path ParsePath(std::string_view path) try {
  return std::filesystem::u8path(path);
} catch (const std::system_error&) {
  throw Failure(Error::kFileAccess, Text("'", path, "' cannot be a path on this system"),
                "it is not UTF-8", "give the file a name in Unicode");
}

std::string JoinPaths(std::string_view folder, std::string_view rest) {
  return (ParsePath(folder) / ParsePath(rest)).u8string();
}

std::optional<os::FileInfo::Kind> KindAt(const std::string& path) {
  os::FileInfo info = {};
  return os::Describe(path.c_str(), &info) ? std::optional(info.kind) : std::nullopt;
}

std::filesystem::path RealPath(const std::string& path) {
  os::Path full;
  return ParsePath(os::FullPath(path.c_str(), full) ? full : "");
}

std::filesystem::path FolderOf(const std::string& path) {
  return RealPath((ParsePath(path).parent_path() / ".").u8string());
}

void RefuseToReplace(const std::vector<std::string>& inputs, const std::string& output) {
  os::FileInfo written = {};
  if (!os::Describe(output.c_str(), &written) || written.kind == os::FileInfo::kOther) return;
  for (const std::string& input : inputs) {
    if (os::FileInfo read = {}; os::Describe(input.c_str(), &read) &&
                                read.device == written.device && read.number == written.number) {
      throw Failure(Error::kBadCall, Text("the output '", output, "' is an input"),
                    "writing would destroy it", "give the output another name");
    }
  }
}

}  // namespace tallow::compiler
