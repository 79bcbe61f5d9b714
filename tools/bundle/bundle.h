#pragma once

#include <map>
#include <string>

#include "tools/bundle/needs.h"

namespace tallow::bundle {

// Every file that Tallow writes for a build has this in its first line.
inline constexpr const char* kMark = "Written by Tallow. Changes to it will be lost.";

// The runtime for these needs, as one translation unit whose names clash with no other bundle's.
std::string PrivateRuntime(const Needs& needs, const std::string& name);

// From each file's name to its text.
std::map<std::string, std::string> MakeBundle(Bytes model, const std::string& name);

}  // namespace tallow::bundle
