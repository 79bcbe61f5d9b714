#include "delegates/vulkan/lowering/partition.h"

#include <map>
#include <numeric>

#include "kernels/operators.h"

namespace tallow::vulkan {

std::vector<bool> FindUpdatesInPlace(const Partition& partition) {
  // Values with one root may share memory: views, and the inputs within one state.
  std::vector<uint32_t> roots(partition.values.size());
  std::iota(roots.begin(), roots.end(), 0);
  std::map<int, uint32_t> first_inputs;
  for (uint32_t id = 0; id < partition.input_count; ++id) {
    const int state = partition.places[id].state;
    if (state >= 0) roots[id] = first_inputs.try_emplace(state, id).first->second;
  }
  constexpr size_t kNone = SIZE_MAX;
  std::vector<size_t> makers(roots.size(), kNone);
  std::vector<size_t> last_readers(roots.size());
  for (size_t i = 0; i < partition.nodes.size(); ++i) {
    const KernelContext& node = partition.nodes[i];
    for (const uint32_t id : node.input_ids) last_readers[roots[id]] = i;
    makers[node.output_ids[0]] = i;
    if (node.op->Has(kIsView) || node.op == &ops::kBitcast)
      roots[node.output_ids[0]] = roots[node.input_ids[0]];
  }
  for (uint32_t id = partition.input_count; id < partition.places.size(); ++id)
    last_readers[roots[id]] = kNone;

  std::vector<bool> is_in_place(partition.nodes.size());
  for (uint32_t output = partition.input_count; output < partition.places.size(); ++output) {
    const Partition::StatePlace& place = partition.places[output];
    std::vector<size_t> chain;
    uint32_t id = output;
    while (place.state >= 0 && makers[id] != kNone) {
      const KernelContext& node = partition.nodes[makers[id]];
      const auto shares_root = [&](uint32_t other) {
        return roots[other] == roots[node.input_ids[0]];
      };
      const bool updates =
          node.op->Has(kUpdatesInput) && last_readers[roots[node.input_ids[0]]] == makers[id] &&
          std::count_if(node.input_ids.begin(), node.input_ids.end(), shares_root) == 1;
      if (!updates && node.op != &ops::kReshape) break;
      chain.push_back(makers[id]);
      id = node.input_ids[0];
    }
    if (!partition.IsInput(id) || partition.places[id].state != place.state ||
        partition.places[id].offset != place.offset)
      continue;
    for (const size_t node : chain) is_in_place[node] = true;
  }
  return is_in_place;
}

std::vector<bool> FindNarrowValues(const Partition& partition) {
  std::vector<bool> is_narrow(partition.values.size());
  for (size_t i = 0; i < partition.nodes.size(); ++i) {
    const KernelContext& node = partition.nodes[i];
    for (size_t k = partition.may_round[i] ? 1 : 0; k < node.input_count(); ++k)
      is_narrow[node.input_ids[k]] = false;
    is_narrow[node.output_ids[0]] =
        partition.may_round[i] && !partition.IsOutput(node.output_ids[0]);
  }
  return is_narrow;
}

}  // namespace tallow::vulkan
