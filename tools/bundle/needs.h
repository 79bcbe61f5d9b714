// What a program needs of firmware, found without running it.
#pragma once

#include <vector>

#include "runtime/executor/operator.h"
#include "runtime/executor/program_file.h"

namespace tallow::bundle {

// An input or an output.
struct Port {
  DType type = DType::kFloat32;
  Shape largest;  // each dimension at its largest
  int64_t most_elements = 0;
  bool varies = false;
};

struct MethodNeeds {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Needs {
  std::vector<const Operator*> operators;
  std::vector<MethodNeeds> methods;
  TypeSet types = 0;
  uint64_t element_ops = 0;  // a bit for each ops::ElementOp
  bool has_dsp_kernels = false;
  uint64_t arena_bytes = 0;  // with the scratch of the portable kernels and of the DSP ones
};

// Null unless it is one of Tallow's own.
const Operator* FindOperator(const std::string& name);

// Throws if firmware cannot run the program.
Needs FindNeeds(const schema::Program& program);

}  // namespace tallow::bundle
