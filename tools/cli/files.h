// These throw a compiler::Failure on an error.
#pragma once

#include <string>

#include "runtime/platform/mapped_file.h"

namespace tallow::cli {

Bytes Map(const std::string& path, MappedFile& file);
void MakeFolder(const std::string& path);
void WriteAtomically(const std::string& path, std::initializer_list<Bytes> pieces);

}  // namespace tallow::cli
