#pragma once

#include <string>
#include <vector>

#include "compiler/ir/constant_pool.h"
#include "compiler/plan/order.h"
#include "compiler/plan/schedule.h"
#include "runtime/core/cpu_features.h"

namespace tallow::compiler {

// The sections of a .tlw file.
struct Sections {
  std::vector<uint8_t> program;
  ConstantPool wide_constants;
  ConstantPool weights;  // delegates have added theirs before the program is emitted
  std::vector<uint8_t> debug;
  uint32_t oldest_reader = 1;
};

// Constants of such a type have a section of their own.
constexpr bool IsWide(DType type) { return ElementBytes(type) == 8; }

// Other code for all methods of a module.
struct CompiledBody {
  std::string name;
  CpuFeatures cpu_features;
  std::unique_ptr<Module> module;
};
using Bodies = std::vector<CompiledBody>;

// Plans the memory of each method, and fills in the sections. The module is the base body, and what
// it needs comes first in each list. Gives the instructions of each of its methods.
std::vector<Schedule> Emit(Module& module, Order order, bool strip, Sections& sections,
                           const Bodies& bodies = {});

// The whole file.
std::vector<uint8_t> Assemble(const Sections& sections);

// What was at the path stays, unless all goes well.
void WriteFile(const Sections& sections, const std::string& path);

}  // namespace tallow::compiler
