#pragma once

#include <map>
#include <string>

#include "tools/bundle/sources.h"

namespace tallow::bundle {

// Every file that Tallow writes for a build has this in its first line.
inline constexpr const char* kMark = "Written by Tallow. Changes to it will be lost.";

struct Request {
  std::vector<std::pair<std::string, Bytes>> models;  // with their names
  std::string name;                                   // of the files that they share
  bool takes_updates = false;
  std::vector<std::string> further_operators = {};  // for later models
};

struct Bundle {
  std::map<std::string, std::string> files;  // from each path to its text
  std::string kind;                          // for people
  Footprint footprint;
};

Bundle MakeBundle(const Request& request);

}  // namespace tallow::bundle
