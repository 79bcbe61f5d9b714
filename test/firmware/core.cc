// Uses all of the core and every portable kernel, so that the linker shows what they need.
#include "kernels/operators.h"
#include "runtime/executor/executor.h"

namespace {

alignas(8) uint8_t model[4096];
uint8_t memory[4096];
alignas(8) uint8_t tensors[4096];

tallow::Status Run(tallow::Diagnostic& diagnostic) {
  tallow::Arena arena(memory);
  tallow::Owned<tallow::Program> program;
  tallow::Owned<tallow::Executor> executor;
  TALLOW_TRY(tallow::Program::Load({model, sizeof(model)}, {tallow::ops::All()}, arena, diagnostic,
                                   &program));
  TALLOW_TRY(tallow::Executor::Create(*program, arena, {nullptr, nullptr, tensors}, diagnostic,
                                      &executor));
  return executor->Run(0, {}, diagnostic);
}

}  // namespace

int main() {
  tallow::Diagnostic diagnostic;
  return static_cast<int>(Run(diagnostic).error());
}
