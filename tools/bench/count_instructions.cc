// A plugin for qemu-user. It prints how many instructions each function takes in the second call of
// tallow_executor_run, and then ends the program. That must run on one thread, and have symbols.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <string>

#define TALLOW_EXPORT extern "C" __attribute__((visibility("default")))

// Debian ships no header for QEMU's plugins.
extern "C" {
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*translated)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*entered)(unsigned, void*), int flags,
                                          void* data);
size_t qemu_plugin_tb_n_insns(const void* block);
uint64_t qemu_plugin_tb_vaddr(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t index);
const char* qemu_plugin_insn_symbol(const void* instruction);
}

namespace {

struct Block {
  uint64_t address;
  uint64_t instructions;
  uint64_t* total;
};

struct Counts {
  std::map<std::string, uint64_t> by_function;
  std::deque<Block> blocks;
  uint64_t entry = 0;
  int runs = 0;
};

Counts* counts;

void Entered(unsigned /*cpu*/, void* data) {
  const Block& block = *static_cast<Block*>(data);
  if (block.address == counts->entry && ++counts->runs == 3) {
    for (const auto& [name, total] : counts->by_function)
      std::printf("%s %s\n", std::to_string(total).c_str(), name.c_str());
    std::_Exit(std::fflush(stdout));
  }
  if (counts->runs == 2) *block.total += block.instructions;
}

void Translated(uint64_t /*id*/, void* block) {
  const char* symbol = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(block, 0));
  const std::string name = symbol != nullptr ? symbol : "libraries";
  const uint64_t address = qemu_plugin_tb_vaddr(block);
  if (counts->entry == 0 && name == "tallow_executor_run") counts->entry = address;
  counts->blocks.push_back({address, qemu_plugin_tb_n_insns(block), &counts->by_function[name]});
  qemu_plugin_register_vcpu_tb_exec_cb(block, Entered, 0, &counts->blocks.back());
}

}  // namespace

// That of QEMU 6 to 8.
TALLOW_EXPORT const int qemu_plugin_version = 1;

TALLOW_EXPORT int qemu_plugin_install(uint64_t id, const void* /*info*/, int /*argc*/,
                                      char** /*argv*/) {
  counts = new Counts;
  qemu_plugin_register_vcpu_tb_trans_cb(id, Translated);
  return 0;
}
