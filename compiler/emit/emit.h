#pragma once

#include <string>
#include <vector>

#include "compiler/ir/constant_pool.h"
#include "compiler/plan/order.h"
#include "compiler/plan/schedule.h"

namespace tallow::compiler {

// The sections of a .tlw file.
struct Sections {
  std::vector<uint8_t> program;
  ConstantPool wide_constants;
  ConstantPool weights;  // delegates have added theirs before the program is emitted
  std::vector<uint8_t> debug;
};

// Plans the memory of each method, and fills in the sections. Gives each method's instructions.
std::vector<Schedule> Emit(Module& module, Order order, bool strip, Sections& sections);

// The whole file.
std::vector<uint8_t> Assemble(const Sections& sections);

// What was at the path stays, unless all goes well.
void WriteFile(const Sections& sections, const std::string& path);

}  // namespace tallow::compiler
