#include "tools/bundle/amalgam.h"

#include <map>
#include <set>
#include <string_view>

#include "compiler/ir/failure.h"
#include "kernels/operators.h"
#include "runtime/executor/container.h"

namespace tallow::bundle {
namespace {

using compiler::Text;

struct Source {
  std::string_view name;
  const char* text;
};

constexpr Source kSources[] = {
#include "tools/bundle/sources.inc"
};

const Source* Find(std::string_view name) {
  const auto* found = std::find_if(std::begin(kSources), std::end(kSources),
                                   [&](const Source& source) { return source.name == name; });
  return found != std::end(kSources) ? found : nullptr;
}

// What lies between the prefix and the suffix, or nothing.
std::string Within(std::string_view text, std::string_view prefix, std::string_view suffix) {
  if (text.size() < prefix.size() + suffix.size() || text.substr(0, prefix.size()) != prefix ||
      text.substr(text.size() - suffix.size()) != suffix)
    return {};
  return std::string(text.substr(prefix.size(), text.size() - prefix.size() - suffix.size()));
}

// From each operator's identifier to its source, which heads its group in the table.
std::map<std::string, std::string> Homes() {
  std::map<std::string, std::string> homes;
  std::istringstream lines(Find("kernels/operators.def")->text);
  std::string home;
  for (std::string line; std::getline(lines, line);) {
    if (const std::string stem = Within(line, "// ", ".cc"); !stem.empty())
      home = "kernels/portable/" + stem + ".cc";
    if (const std::string name = Within(line, "TALLOW_OPERATOR(", ")"); !name.empty())
      homes["k" + name] = home;
  }
  return homes;
}

class Amalgam {
 public:
  void Need(const std::string& name) { queue_.push_back(name); }
  void Need(const Operator& op) { Need(homes_.at(IdentifierOf(op))); }

  std::string Finish() {
    // NOLINTNEXTLINE(modernize-loop-convert): the queue grows meanwhile.
    for (size_t i = 0; i < queue_.size(); ++i) Include(std::string(queue_[i]));
    return text_;
  }

 private:
  void Include(const std::string& name) {
    const Source* source = Find(name);
    const bool is_table = !Within(name, "", ".def").empty();
    if (source == nullptr || (!is_table && !included_.insert(name).second)) return;
    const std::string stem = Within(name, "", ".h");
    // The table of all operators is what a bundle does without.
    if (!stem.empty() && stem != "kernels/operators") Need(stem + ".cc");
    if (stem == "runtime/executor/plan") Need(stem + "_prepare.cc");
    text_ += Text("// ---- ", name, "\n");
    std::istringstream lines(source->text);
    for (std::string line; std::getline(lines, line);) {
      if (const std::string header = Within(line, "#include \"", "\""); Find(header) != nullptr) {
        Include(header);
      } else if (line != "#pragma once") {
        if (!Within(name, "kernels/", ".cc").empty()) NeedMentioned(line);
        const bool is_shared = line.find("tallow_bare") != std::string::npos;
        if (!is_shared && line.rfind("namespace tallow", 0) == 0) text_ += "namespace {\n";
        text_ += line + "\n";
        if (!is_shared && line.rfind("}  // namespace tallow", 0) == 0) text_ += "}\n";
      }
    }
  }

  void NeedMentioned(std::string line) {
    line = line.substr(0, line.find("//"));
    std::replace_if(
        line.begin(), line.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      if (const auto home = homes_.find(word); home != homes_.end()) Need(home->second);
    }
  }

  const std::map<std::string, std::string> homes_ = Homes();
  std::vector<std::string> queue_;
  std::set<std::string> included_;
  std::string text_;
};

}  // namespace

std::string IdentifierOf(const Operator& op) {
#define TALLOW_OPERATOR(name) "k" #name,
  static constexpr const char* kIdentifiers[] = {
#include "kernels/operators.def"
  };
#undef TALLOW_OPERATOR
  const auto all = ops::All();
  return kIdentifiers[std::find(all.begin(), all.end(), &op) - all.begin()];
}

std::string Amalgamate(const std::vector<std::string>& headers,
                       const std::vector<const Operator*>& operators) {
  Amalgam amalgam;
  for (const std::string& header : headers) amalgam.Need(header);
  for (const Operator* op : operators) amalgam.Need(*op);
  return amalgam.Finish();
}

std::string BareNamespace() {
  std::string all;
  for (const Source& source : kSources) {
    if (!Within(source.name, "kernels/bare/", "").empty()) all += source.text;
  }
  return Text(
      "\n// Only bundles of one release, built for one set of instructions, share their kernels.\n"
      "#define TALLOW_PASTED(dsp, helium) tallow_",
      std::hex, Checksum(BytesOf(all.data(), all.size())) >> 32,
      "_##dsp##helium\n#define TALLOW_EXPANDED(dsp, helium) TALLOW_PASTED(dsp, helium)\n"
      "#define tallow_bare TALLOW_EXPANDED(TALLOW_BARE_DSP, TALLOW_BARE_HELIUM)\n");
}

int64_t PortableCodeBytes(const std::vector<const Operator*>& operators) {
  // A line of a kernel takes about this much, and few of a file's operators are used.
  constexpr int64_t kBytesOfLine = 36;
  constexpr int64_t kBytesOfOperator = 400;
  constexpr int64_t kMostOfFile = 4500;
  const std::map<std::string, std::string> homes = Homes();
  std::set<std::string> files;
  for (const Operator* op : operators) files.insert(homes.at(IdentifierOf(*op)));
  int64_t bytes = kMostOfFile + kBytesOfOperator * static_cast<int64_t>(operators.size());
  for (const std::string& file : files) {
    const std::string_view text = Find(file)->text;
    bytes += std::min(kBytesOfLine * std::count(text.begin(), text.end(), '\n'), kMostOfFile);
  }
  return bytes;
}

std::string Licenses() {
  std::string text;
  for (const Source& source : kSources) {
    if (const std::string name = Within(source.name, "LICENSE/", ""); !name.empty())
      text += Text("\n==== ", name, " ====\n\n", source.text);
  }
  return text;
}

}  // namespace tallow::bundle
