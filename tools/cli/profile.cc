#include "tools/cli/profile.h"

#include <iomanip>
#include <iostream>

#include "compiler/ir/failure.h"
#include "tools/cli/files.h"
#include "tools/cli/text.h"

namespace tallow::cli {
namespace {

using compiler::Text;

// Multiplications and additions as the plain algorithm has them, so Winograd can exceed the CPU's
// peak. Operators without a matrix product count 0.
double CountOperations(const KernelContext& call) {
  return call.op != nullptr && call.op->cost != nullptr ? call.op->cost(call) : 0;
}

struct Total {
  void Add(const Json& step) {
    milliseconds += step.at("ms").get<double>();
    share += step.at("share").get<double>();
    operations += step.at("operations").get<double>();
    ++count;
  }

  double milliseconds = 0;
  double share = 0;
  double operations = 0;
  int count = 0;
};

void PrintRow(const Total& total, const std::string& what) {
  const bool has_rate = total.operations > 0 && total.milliseconds > 0;
  std::cout << Text(
      std::fixed, std::setprecision(3), std::setw(9), total.milliseconds, std::setprecision(1),
      std::setw(6), total.share * 100, "%", std::setw(9),
      has_rate ? Text(std::fixed, std::setprecision(1), total.operations / total.milliseconds / 1e6)
               : "",
      "  ", what, "\n");
}

}  // namespace

Profile::Profile(Model& model, const Tensors& inputs, size_t runs)
    : instructions_(model.Describe().at("instructions")) {
  model.executor().Observe(this);
  for (size_t run = 0; run < runs; ++run) {
    events_.clear();
    placed_ = 0;
    model.Reset();
    start_ = mark_ = Clock::now();
    model.Call(inputs);
    std::map<Place, double> sums;  // a loop passes a place many times
    for (const Event& event : events_) sums[event.place] += event.duration_us;
    for (const auto& [place, sum] : sums) durations_[place].push_back(sum);
  }
  model.executor().Observe(nullptr);
}

void Profile::Record(Place place, const KernelContext& call) {
  const auto since = [](Clock::time_point from, Clock::time_point to) {
    return std::chrono::duration<double, std::micro>(to - from).count();
  };
  const double duration = since(mark_, Clock::now());
  events_.push_back({place, since(start_, mark_), duration, CountOperations(call), call.op,
                     call.fast, call.output_count() > 0 ? call.output().shape : Shape()});
  mark_ = Clock::now();
  const GpuWork* work = call.frame->gpu_work;
  if (work == nullptr) return;
  // A GPU tells of all its nodes once they have ended. In a trace, they follow each other.
  Event& event = events_.back();
  if (placed_ + 1 < events_.size())
    event.start_us = (&event - 1)->start_us + (&event - 1)->duration_us;
  event.duration_us = work->microseconds;
  event.shader = *work->shader != '\0' ? work->shader : "view";
  event.dispatches = work->dispatches;
  event.bytes = work->bytes;
}

void Profile::NodeEnded(uint32_t node, const KernelContext& call) { Record({0, node}, call); }

void Profile::InstructionEnded(uint32_t instruction, const KernelContext& call) {
  if (placed_ == events_.size()) Record({0, -1}, call);
  for (; placed_ < events_.size(); ++placed_) events_[placed_].place.first = instruction;
}

Json Profile::Describe(const Event& event) const {
  const auto [index, node] = event.place;
  const Json& instruction = instructions_.at(index);
  const Json& origin =
      !instruction.contains("nodes")
          ? instruction
          : instruction["nodes"].at(std::clamp<int64_t>(node, 0, instruction["nodes"].size() - 1));
  Json step = {{"id", origin.at("id")},
               {"operator", event.op != nullptr ? event.op->name : "delegate"},
               {"kernel", instruction.value("backend",
                                            event.fast != nullptr ? event.fast->name : "portable")},
               {"shape", std::vector(event.shape.begin(), event.shape.end())},
               {"module", origin.value("module", "")},
               {"source", origin.value("source", "")}};
  if (!event.shader.empty())
    step.update(
        {{"shader", event.shader}, {"dispatches", event.dispatches}, {"bytes", event.bytes}});
  return step;
}

Json Profile::Steps() const {
  std::map<Place, std::pair<const Event*, double>> places;  // with their operations
  for (const Event& event : events_) {
    places[event.place] = {&event, places[event.place].second + event.operations};
  }
  Json steps = Json::array();
  double total = 0;
  for (const auto& [place, work] : places) {
    std::vector<double> durations = durations_.at(place);
    std::sort(durations.begin(), durations.end());
    const double milliseconds = durations[durations.size() / 2] / 1000;
    total += milliseconds;
    Json step = Describe(*work.first);
    step["ms"] = milliseconds;
    step["operations"] = work.second;
    step["gflops"] = milliseconds > 0 ? work.second / milliseconds / 1e6 : 0;
    steps.push_back(step);
  }
  for (Json& step : steps) step["share"] = total > 0 ? step["ms"].get<double>() / total : 0;
  return steps;
}

void Profile::WriteTrace(const std::string& path) const {
  Json events = Json::array();
  for (const Event& event : events_) {
    const Json step = Describe(event);
    events.push_back({{"name", step["operator"]},
                      {"cat", step["kernel"]},
                      {"ph", "X"},
                      {"ts", event.start_us},
                      {"dur", event.duration_us},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", step}});
  }
  const std::string text = report::Dump({{"traceEvents", events}});
  WriteAtomically(path, {BytesOf(text.data(), text.size())});
}

void PrintProfile(const Json& steps) {
  constexpr const char* kHead = "       ms  share  GFLOP/s  operator (kernel)";
  std::map<std::string, Total> kinds;
  Total all;
  std::cout << kHead << ", result, place\n";
  for (const Json& step : steps) {
    const std::string kind = Text(Plain(step.at("operator")), " (", Plain(step.at("kernel")),
                                  step.contains("shader") ? " " + Plain(step["shader"]) : "", ")");
    Total own;
    for (Total* total : {&own, &kinds[kind], &all}) total->Add(step);
    PrintRow(own, Text(kind, " ", step.at("shape").dump(), " ", PlaceOf(step)));
  }
  std::vector<std::pair<std::string, Total>> sorted(kinds.begin(), kinds.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) {
    return a.second.milliseconds > b.second.milliseconds;
  });
  std::cout << '\n' << kHead << '\n';
  for (const auto& [kind, total] : sorted) PrintRow(total, Text(total.count, " x ", kind));
  PrintRow(all, "in all\n");
}

}  // namespace tallow::cli
