// The outermost layer of a .tlw file: its header, sections and checksums.
#pragma once

#include <cstdint>

#include "runtime/core/span.h"
#include "runtime/core/status.h"
#include "schema/header.h"

namespace tallow {

struct Container {
  uint32_t format_version = 0;
  Bytes sections[schema::kSectionCount];
  uint64_t checksums[schema::kSectionCount] = {};
};

// Finds the sections, and checks the checksums of all but the constants.
Status OpenContainer(Bytes file, Diagnostic& diagnostic, Container* container);

// Checks the checksums of the constants and the weights.
Status CheckWeights(const Container& container, Diagnostic& diagnostic);

// Finds any change to a file that has opened, in its header and padding too.
Status CheckEveryByte(Bytes file, const Container& container, Diagnostic& diagnostic);

uint64_t Checksum(Bytes bytes);

}  // namespace tallow
