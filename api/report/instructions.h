// A program's instructions as a graph of operators, with the weights of each.
#pragma once

#include <map>
#include <set>

#include "api/report/report.h"

namespace tallow::report {

// Carried from method to method, so that what is stored once is counted once.
struct Tally {
  std::set<std::pair<schema::BufferKind, uint64_t>> constants;
  std::set<uint32_t> blobs;
  std::map<std::string, uint64_t> module_bytes;
};

Json DescribeInstructions(const ProgramFile& program, uint32_t body, Tally& tally);

}  // namespace tallow::report
