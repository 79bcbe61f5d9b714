// The files that make a bundle's folder a CMake project, a Zephyr module, an ESP-IDF component, and
// an Arduino and PlatformIO library.
#pragma once

#include "tools/bundle/sources.h"

namespace tallow::bundle {

// From each path to its text.
std::map<std::string, std::string> BuildFiles(const std::string& name, const Sources& sources);

}  // namespace tallow::bundle
