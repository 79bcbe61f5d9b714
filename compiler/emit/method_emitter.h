#pragma once

#include <string>
#include <vector>

#include "compiler/emit/emit.h"
#include "compiler/plan/memory_plan.h"

namespace tallow::compiler {

// What the methods of one program share while they are emitted.
struct ProgramParts {
  explicit ProgramParts(Sections& sections) : sections(sections) {}

  Sections& sections;
  flatbuffers::FlatBufferBuilder builder;
  std::vector<std::string> operators;
  std::vector<std::string> backends;
  std::vector<flatbuffers::Offset<schema::Blob>> blobs;
};

flatbuffers::Offset<schema::Method> EmitMethod(const Method& method, const MemoryPlan& plan,
                                               ProgramParts& parts);

}  // namespace tallow::compiler
