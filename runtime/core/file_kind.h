// Tells people what a file is, when it is not what Tallow expected.
#pragma once

#include <string_view>

#include "runtime/core/span.h"

namespace tallow {

struct FileKind {
  const char* description;  // completes "it is ..."
  const char* fix;          // null where the way to the expected file is the best advice
};

bool HasAt(Bytes file, size_t offset, std::string_view mark);

bool IsTallowFile(Bytes file);
bool IsZipFile(Bytes file);
bool IsLfsPointer(Bytes file);
bool IsOnnxFile(Bytes file);
bool IsLiteRtFile(Bytes file);
bool IsExecuTorchFile(Bytes file);
FileKind IdentifyFile(Bytes file);

}  // namespace tallow
