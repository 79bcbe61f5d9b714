#include <iomanip>
#include <iostream>

#include "compiler/ir/failure.h"
#include "tools/cli/commands.h"
#include "tools/cli/files.h"
#include "tools/cli/text.h"

namespace tallow::cli {
namespace {

using compiler::Text;

void PrintTensor(const char* role, const Json& tensor) {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < tensor.at("shape").size(); ++i) {
    sizes.push_back(Plain(tensor["shape"][i]));
    if (!tensor.contains("ranges") || tensor["shape"][i].is_number()) continue;
    const Json& range = tensor["ranges"].at(i);
    sizes.back() +=
        Text(" in ", range.at("min"), "..", range.at("max").is_null() ? "" : range["max"].dump());
  }
  std::cout << "  " << role << Plain(tensor.at("name")) << ": " << Plain(tensor.at("type")) << " ["
            << compiler::Join(sizes) << "]"
            << (tensor.contains("scale") ? Text(", scale ", tensor["scale"].get<float>(),
                                                ", zero point ", tensor.at("zero_point"))
                                         : "")
            << (tensor.value("mutated", false) ? ", written back\n" : "\n");
}

void PrintInstructions(const Json& instructions) {
  struct Group {
    int count = 0;
    std::string first_place;
  };
  std::map<std::string, std::pair<int, size_t>> delegates;  // partitions and nodes
  std::map<std::pair<std::string, std::string>, Group> kernels;
  for (const Json& instruction : instructions) {
    if (instruction.at("kind") == "delegate") {
      auto& [partitions, nodes] = delegates[Plain(instruction.at("backend"))];
      ++partitions;
      nodes += instruction.value("nodes", Json::array()).size();
    } else if (instruction.at("kind") == "kernel") {
      Group& group =
          kernels[{Plain(instruction.at("operator")), Plain(instruction.value("reason", ""))}];
      if (group.count++ == 0) group.first_place = PlaceOf(instruction);
    }
  }
  for (const auto& [name, counts] : delegates) {
    std::cout << "  " << name << ": " << counts.first << " partition(s)"
              << (counts.second > 0 ? Text(" with ", counts.second, " operator(s)\n") : "\n");
  }
  if (!kernels.empty()) std::cout << "  on Tallow's kernels:\n";
  for (const auto& [key, group] : kernels) {
    std::cout << std::setw(7) << group.count << " x " << key.first
              << (key.second.empty() ? "" : ": " + key.second)
              << (group.first_place.empty() ? "" : " (" + group.first_place + ")") << '\n';
  }
}

}  // namespace

void Inspect(const std::string& model, bool json, bool check) {
  MappedFile file;
  const Json report = Report(Map(model, file), check);
  if (json) {
    std::cout << report.dump(2) << '\n';
    return;
  }
  const Json& bytes = report.at("bytes");
  std::cout << model << ": " << Readable(bytes.at("file")) << " (constants "
            << Readable(bytes.at("constants")) << ", program " << Readable(bytes.at("program"))
            << ", debug " << Readable(bytes.at("debug")) << ")"
            << (check ? ", all checksums hold\n" : "\n");
  if (bytes.at("winograd_extra") != 0) {
    std::cout << "Winograd convolutions add " << Readable(bytes.at("winograd_extra"))
              << " to the weights in memory; --optimize size leaves them out\n";
  }
  for (const auto& [name, matches] : report.at("patterns").items()) {
    std::cout << "pattern " << Plain(name) << ": " << matches << " match(es)\n";
  }
  for (const Json& state : report.at("state")) {
    std::cout << "state " << Plain(state.at("name")) << ": " << Readable(state.at("bytes")) << '\n';
  }
  for (const Json& method : report.at("methods")) {
    std::cout << "method " << Plain(method.at("name")) << '\n';
    for (const Json& input : method.at("inputs")) PrintTensor("takes ", input);
    for (const Json& output : method.at("outputs")) PrintTensor("gives ", output);
    const Json& arena = method.at("max_arena_bytes");
    std::cout << "  arena: "
              << (arena.is_null() ? "grows with the inputs" : "at most " + Readable(arena)) << '\n';
    PrintInstructions(method.at("instructions"));
  }
}

}  // namespace tallow::cli
