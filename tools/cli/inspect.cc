#include <iomanip>
#include <iostream>

#include "compiler/ir/failure.h"
#include "tools/cli/commands.h"
#include "tools/cli/files.h"
#include "tools/cli/page.h"
#include "tools/cli/terminal.h"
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

void PrintConditions(const Json& body, bool is_preferred) {
  const auto features = body.at("cpu_features").get<std::vector<std::string>>();
  std::cout << ' ' << Heading("body " + Plain(body.at("name"))) << ", for "
            << (features.empty() ? "any CPU" : compiler::Join(features, " and "))
            << (is_preferred ? " (this machine's choice)\n" : "\n");
}

void PrintArena(const Json& body) {
  const Json& arena = body.at("max_arena_bytes");
  std::cout << "  arena: "
            << (arena.is_null() ? "grows with the inputs" : "at most " + Readable(arena));
  const Json* fullest = nullptr;
  for (const Json& instruction : body.at("instructions")) {
    const Json& live = instruction.at("live_bytes");
    if (live.is_number() && live > (fullest != nullptr ? fullest->at("live_bytes") : Json(0)))
      fullest = &instruction;
  }
  if (fullest != nullptr) {
    const Json& step = fullest->contains("nodes") ? fullest->at("nodes").at(0) : *fullest;
    std::cout << "; with the example inputs, " << Readable(fullest->at("live_bytes"))
              << " are in use at " << Plain(step.value("operator", "a jump")) << ' '
              << PlaceOf(step);
  }
  std::cout << '\n';
}

void PrintDelegates(const Json& instructions) {
  std::map<std::string, std::pair<int, std::map<std::string, int>>> delegates;
  for (const Json& instruction : instructions) {
    if (instruction.at("kind") != "delegate") continue;
    auto& [partitions, operators] = delegates[Plain(instruction.at("backend"))];
    ++partitions;
    for (const Json& node : instruction.at("nodes")) ++operators[Plain(node.at("operator"))];
  }
  for (const auto& [name, work] : delegates) {
    std::vector<std::string> counts;
    for (const auto& [op, count] : work.second) counts.push_back(Text(count, " x ", op));
    std::cout << "  on " << name << ", in " << Counted(work.first, "partition") << ": "
              << compiler::Join(counts) << '\n';
  }
}

void PrintKernels(const Json& instructions) {
  // By operator and reason, and then by source line.
  using BySource = std::map<std::string, std::vector<const Json*>>;
  std::map<std::pair<std::string, std::string>, BySource> kernels;
  for (const Json& step : instructions) {
    if (step.at("kind") != "kernel") continue;
    kernels[{Plain(step.at("operator")), Plain(step.value("reason", ""))}][step.value("source", "")]
        .push_back(&step);
  }
  if (!kernels.empty()) std::cout << "  on Tallow's kernels:\n";
  for (const auto& [key, sources] : kernels) {
    size_t count = 0;
    for (const auto& [source, steps] : sources) count += steps.size();
    std::cout << std::setw(7) << count << " x " << key.first
              << (key.second.empty() ? "" : ": " + key.second) << '\n';
    for (const auto& [source, steps] : sources) {
      if (source.empty()) continue;
      std::cout << std::string(12, ' ') << PlaceOf(*steps[0])
                << (steps.size() > 1 ? Text(", and ", steps.size() - 1, " more\n") : "\n");
    }
  }
}

void PrintWeights(const Json& modules) {
  constexpr size_t kShown = 5;
  if (modules.size() < 2) return;
  uint64_t total = 0;
  for (const Json& module : modules) total += module.at("bytes").get<uint64_t>();
  uint64_t rest = total;
  const auto print = [&](uint64_t bytes, const std::string& name) {
    const double share = static_cast<double>(bytes) / static_cast<double>(total);
    std::cout << std::setw(10) << Readable(bytes) << std::setw(4) << std::round(share * 100)
              << "%  " << name << '\n';
    rest -= bytes;
  };
  std::cout << Heading("weights") << '\n';
  for (size_t i = 0; i < std::min(kShown, modules.size()); ++i) {
    const std::string name = Plain(modules[i].at("module"));
    print(modules[i].at("bytes"), name.empty() ? "the model itself" : name);
  }
  if (modules.size() > kShown) print(rest, Counted(modules.size() - kShown, "other module"));
}

void PrintMemory(const Json& report) {
  const Json& bytes = report.at("bytes");
  std::cout << Heading("memory") << ", besides each method's arena and scratch\n"
            << std::setw(10) << Readable(bytes.at("constants"))
            << "  weights, shared by all executors\n";
  if (bytes.at("winograd_extra") != 0) {
    std::cout << std::setw(10) << Readable(bytes.at("winograd_extra"))
              << "  more for Winograd convolutions; --optimize size leaves them out\n";
  }
  const Json& states = report.at("state");
  if (states.empty()) return;
  uint64_t total = 0;
  for (const Json& state : states) total += state.at("bytes").get<uint64_t>();
  std::cout << std::setw(10) << Readable(total) << "  state " << Plain(states[0].at("name"))
            << (states.size() > 1 ? Text(" and ", states.size() - 1, " more") : "")
            << ", for each executor\n";
}

void PrintReport(const Json& report, const InspectArguments& arguments) {
  const Json& bytes = report.at("bytes");
  std::cout << Heading(Plain(arguments.model)) << ": " << Readable(bytes.at("file"))
            << " (constants " << Readable(bytes.at("constants")) << ", program "
            << Readable(bytes.at("program")) << ", debug " << Readable(bytes.at("debug")) << ")"
            << (arguments.check ? ", all checksums hold\n" : "\n");
  PrintWeights(report.at("weights"));
  PrintMemory(report);
  for (const auto& [name, matches] : report.at("patterns").items())
    std::cout << Heading("pattern " + Plain(name)) << ": " << matches << " match(es)\n";
  for (const Json& kept : report.at("kept_in_float")) {
    std::cout << Heading("kept in float") << ": " << Plain(kept.at("operator")) << ' '
              << PlaceOf(kept) << ", as " << Plain(kept.at("reason")) << '\n';
  }
  for (const Json& method : report.at("methods")) {
    std::cout << Heading("method " + Plain(method.at("name"))) << '\n';
    for (const Json& input : method.at("inputs")) PrintTensor("takes ", input);
    for (const Json& output : method.at("outputs")) PrintTensor("gives ", output);
    for (const Json& body : method.at("bodies")) {
      if (method["bodies"].size() > 1) PrintConditions(body, body.at("name") == method.at("body"));
      PrintArena(body);
      PrintDelegates(body.at("instructions"));
      PrintKernels(body.at("instructions"));
    }
  }
}

}  // namespace

void Inspect(const InspectArguments& arguments) {
  MappedFile file;
  const Json report = [&] {
    const ProgressLine progress("reading " + arguments.model);
    return report::Describe(Map(arguments.model, file), arguments.check);
  }();
  if (!arguments.html.empty()) WritePage(report, arguments);
  if (arguments.json) {
    std::cout << report::Dump(report, 2) << '\n';
  } else if (arguments.html.empty()) {
    PrintReport(report, arguments);
  }
}

}  // namespace tallow::cli
