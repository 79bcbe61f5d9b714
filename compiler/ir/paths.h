// Paths are UTF-8 on each system, where std::filesystem may take them for the user's code page.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/system.h"

namespace tallow::compiler {

// Only to take it apart and put it together. u8string() gives the text back.
std::filesystem::path ParsePath(std::string_view path);
std::string JoinPaths(std::string_view folder, std::string_view rest);

// None if nothing is there.
std::optional<os::FileInfo::Kind> KindAt(const std::string& path);
// Without symbolic links. Empty if nothing is there.
std::filesystem::path RealPath(const std::string& path);
// The real path of the folder that a path names its file in.
std::filesystem::path FolderOf(const std::string& path);

// Keeps a command from writing over a file that it reads.
void RefuseToReplace(const std::vector<std::string>& inputs, const std::string& output);

}  // namespace tallow::compiler
