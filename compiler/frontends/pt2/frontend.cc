// Finds the programs in a .pt2 archive, and says what a file is if it is something else.
#include "compiler/frontends/pt2/frontend.h"

#include <string_view>

#include "compiler/formats/zip_archive.h"
#include "compiler/frontends/pt2/exported_program.h"
#include "compiler/frontends/pt2/importer.h"
#include "compiler/ir/failure.h"
#include "runtime/core/file_kind.h"

namespace tallow::compiler {
namespace {

[[noreturn]] void RefuseFile(const std::string& path, const std::string& description) {
  throw Failure(Error::kForeignFile,
                Text("'", path, "' is not a .pt2 file that Tallow can compile"),
                "it is " + description, kAdviceToExport);
}

bool EndsWith(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

// What comes before `end` in the first entry that has it, less what macOS adds to archives.
std::optional<std::string> FindPrefix(const ZipArchive& archive, std::string_view end) {
  for (const auto& [name, entry] : archive.entries()) {
    if (EndsWith(name, end) && name.rfind("__MACOSX/", 0) != 0) {
      return name.substr(0, name.size() - end.size());
    }
  }
  return std::nullopt;
}

std::string DescribeOtherArchive(const ZipArchive& archive) {
  if (FindPrefix(archive, "serialized_exported_program.json"))
    return "a .pt2 file from before PyTorch 2.9";
  if (FindPrefix(archive, "/constants.pkl")) return "a TorchScript file";
  if (FindPrefix(archive, "/data.pkl")) return "a state dict or another object from torch.save";
  if (FindPrefix(archive, ".npy")) return "an .npz file of NumPy arrays";
  return "a zip archive with no exported program in it";
}

// The example inputs are a zip archive with a numbered entry for each storage. Only names are read.
bool ExamplesShareMemory(ZipArchive& archive, const std::string& entry,
                         const ExportedProgram& program) {
  size_t tensors = 0;
  for (size_t i = 0; i < program.input_roles.size(); ++i) {
    const bool is_users = program.input_roles[i].kind == Role::kUser;
    tensors += is_users && program.graph.inputs[i].kind == Argument::kTensor ? 1 : 0;
  }
  if (tensors < 2 || archive.entries().count(entry) == 0) return false;
  const Data examples = archive.Read(entry);
  const std::string_view text(reinterpret_cast<const char*>(examples.bytes.data()),
                              examples.bytes.size());
  const auto has = [&](size_t storage) {
    return text.rfind(Text("/data/", storage)) != std::string_view::npos;
  };
  return has(0) && !has(tensors - 1);
}

ExportedProgram ReadProgram(ZipArchive& archive, const std::string& path, const std::string& root,
                            const std::string& name) {
  const std::string weights = root + "data/weights/";
  const std::string constants = root + "data/constants/";
  if (archive.entries().count(weights + name + ".pt") != 0) {
    RefuseFile(path, "a .pt2 file from before PyTorch 2.9, whose weights are pickled");
  }
  ExportedProgram program;
  try {
    program = ParseProgram(archive.Read(root + "models/" + name + ".json").bytes);
    ParseWeights(archive.Read(weights + name + "_weights_config.json").bytes, weights,
                 &program.weights);
    ParseWeights(archive.Read(constants + name + "_constants_config.json").bytes, constants,
                 &program.weights);
  } catch (const Failure&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    archive.FailDamaged(Text("the program is malformed (", error.what(), ")"));
  }
  program.name = name;
  program.examples_share_memory =
      ExamplesShareMemory(archive, root + "data/sample_inputs/" + name + ".pt", program);
  std::map<std::string, Data> storages;  // tied weights are several names for one file
  for (auto& [weight_name, weight] : program.weights) {
    if (weight.pickled) continue;
    if (storages.count(weight.file) == 0) storages[weight.file] = archive.Read(weight.file);
    weight.storage = storages[weight.file];
  }
  return program;
}

std::vector<ExportedProgram> ReadPrograms(const SourceFile& file) {
  const std::string& path = file.path;
  ZipArchive archive(file.contents, path);
  const std::optional<std::string> root = FindPrefix(archive, "archive_format");
  if (!root) RefuseFile(path, DescribeOtherArchive(archive));
  if (archive.entries().count(*root + "byteorder") != 0) {
    const Data order = archive.Read(*root + "byteorder");
    if (!order.bytes.empty() && order.bytes[0] == 'b')
      RefuseFile(path, "from a big-endian machine");
  }

  std::vector<ExportedProgram> programs;
  const std::string folder = *root + "models/";
  const std::string_view extension = ".json";
  for (const auto& [entry, position] : archive.entries()) {
    if (entry.rfind(folder, 0) != 0 || !EndsWith(entry, extension)) continue;
    const std::string name =
        entry.substr(folder.size(), entry.size() - folder.size() - extension.size());
    programs.push_back(ReadProgram(archive, path, *root, name));
  }
  if (programs.empty())
    RefuseFile(path, "a package with no exported program, such as AOTInductor's");
  return programs;
}

class Pt2 final : public Frontend {
 public:
  const char* name() const override { return ".pt2"; }
  bool Recognizes(Bytes file) const override { return IsZipFile(file); }

  void Import(const std::vector<SourceFile>& files, const ImportOptions& options,
              Module& module) const override {
    if (!options.input_shapes.empty()) {
      throw Failure(Error::kBadCall, "the shapes of a .pt2 file's inputs cannot be changed",
                    "torch.export has fixed them, or their ranges, in the graph",
                    "export it again with other examples, or with dynamic_shapes");
    }
    std::vector<ExportedProgram> all;
    for (const SourceFile& file : files) {
      std::vector<ExportedProgram> programs = ReadPrograms(file);
      for (ExportedProgram& program : programs) {
        if (programs.size() == 1) program.name = file.method.empty() ? "forward" : file.method;
        for (auto& [name, weight] : program.weights) {
          if (const auto found = file.identities.find(name); found != file.identities.end())
            weight.identity = found->second;
        }
        all.push_back(std::move(program));
      }
    }
    ImportPrograms(all, options, module);
  }
};

}  // namespace

const Frontend& Pt2Frontend() {
  static const Pt2 frontend;
  return frontend;
}

}  // namespace tallow::compiler
