#include "api/gpu_library.h"
#include "delegates/vulkan/backend/backend.h"
#include "tools/cli/command_line.h"
#include "tools/cli/commands.h"

namespace tallow::cli {
namespace {

struct Arguments {
  CompileArguments compile;
  InspectArguments inspect;
  BundleArguments bundle;
  std::vector<std::string> models;
  std::string output;
};

void AddCompile(CLI::App& app, CompileArguments& compile) {
  CLI::App* command =
      app.add_subcommand("compile", "Turn a .pt2, .onnx, .tflite or .pte file into a .tlw file");
  command->add_option("model", compile.sources, "A model, or several as METHOD=FILE")->required();
  command->add_option("-o,--output", compile.output, "The .tlw file to write")->required();
  command
      ->add_option("--delegate", compile.delegate,
                   "xnnpack, vulkan, none or a plugin's; several are tried in order")
      ->capture_default_str();
  AddList(*command, "--delegate-option", compile.delegate_options, "KEY=VALUE",
          "A compile spec for XNNPACK");
  AddList(*command, "--disable-op", compile.disabled_ops, "NAME",
          "Keep an operator off the delegate");
  AddList(*command, "--plugin", compile.plugins, "LIBRARY", "Custom operators or a delegate");
  command->add_option("--quantize", compile.quantize, "Trade some accuracy for speed and size")
      ->check(CLI::IsMember({"none", "int8-dynamic", "int8", "int16", "int4", "fp16", "bf16"}));
  AddList(*command, "--quantize-skip", compile.quantize_skip, "MODULE",
          "Leave a module unquantized; * matches anything");
  command
      ->add_option("--calibration", compile.calibration,
                   "Example inputs, which int8 and int16 need")
      ->type_name("FILE.npz");
  command
      ->add_option("--min-cosine", compile.min_cosine,
                   "Refuse int8 if its results are less like the float ones; the default is 0.9")
      ->type_name("NUMBER");
  command->add_flag("--int8-io", compile.int8_io, "Take and give int8 in place of floats");
  command->add_option("--optimize", compile.optimize, "With size, no memory is traded for speed")
      ->check(CLI::IsMember({"speed", "size"}))
      ->capture_default_str();
  command
      ->add_option("--schedule", compile.schedule,
                   "The order of operators; memory gives the smallest arena")
      ->check(CLI::IsMember({"memory", "dfs", "bfs", "rdfs", "stable-rdfs"}))
      ->capture_default_str();
  AddList(*command, "--input-shape", compile.input_shapes, "NAME=1,3,?,?",
          "Fix an input's sizes, or free them with ?");
  AddList(*command, "--metadata", compile.metadata, "KEY=VALUE", "Text to carry, such as labels");
  AddList(*command, "--replaceable", compile.replaceable, "WEIGHT",
          "Let an app replace a weight; * matches anything");
  command->add_flag("--strip", compile.strip, "Leave out module names and source lines");
  SetExamples(*command, {"compile model.pt2 -o model.tlw",
                         "compile model.onnx -o model.tlw --quantize int8-dynamic",
                         "compile prefill=a.pt2 decode=b.pt2 -o model.tlw"});
  command->callback([&] { Compile(compile); });
}

void AddInspect(CLI::App& app, InspectArguments& inspect) {
  CLI::App* command = app.add_subcommand("inspect", "Show what a model takes, gives and runs");
  command->add_option("model", inspect.model, "A .tlw file")->required();
  command->add_flag("--json", inspect.json, "Print JSON");
  command->add_flag("--check", inspect.check, "Read the whole file, to find any changed bit");
  CLI::Option* html = command
                          ->add_option("--html", inspect.html,
                                       "Write a page with the graph, the arena and the weights")
                          ->type_name("FILE");
  command
      ->add_option("--profile", inspect.profile,
                   "For the page: the output of bench --profile --json")
      ->type_name("FILE")
      ->needs(html);
  SetExamples(*command,
              {"inspect model.tlw", "inspect model.tlw --html model.html --profile profile.json"});
  command->callback([&] { Inspect(inspect); });
}

void AddBundle(CLI::App& app, BundleArguments& bundle) {
  CLI::App* command =
      app.add_subcommand("bundle", "Write a model and its runtime as sources for firmware");
  command->add_option("model", bundle.models, "A .tlw file, compiled with --delegate none")
      ->required();
  command->add_option("-o,--output", bundle.folder, "The folder to write")->required();
  command->add_option("--name", bundle.name,
                      "Of the files and functions; the default is the model's");
  command->add_flag("--updatable", bundle.updatable,
                    "Keep the verifier, to load new .tlw files; takes several models");
  AddList(*command, "--operator", bundle.operators, "NAME", "Add an operator for later models");
  const CLI::AsSizeValue bytes(true);
  command->add_option("--max-flash", bundle.max_flash, "Fail if it needs more, as in 256KiB")
      ->transform(bytes);
  command->add_option("--max-ram", bundle.max_ram, "Fail if it needs more")->transform(bytes);
  SetExamples(*command, {"bundle keywords.tlw -o firmware/keywords --max-ram 32KiB",
                         "bundle wake.tlw words.tlw -o firmware/models --updatable"});
  command->callback([&] { Bundle(bundle); });
}

void AddCommands(CLI::App& app, Arguments& given) {
  SetExamples(app, {"compile model.pt2 -o model.tlw", "run model.tlw image.npy -o results",
                    "inspect --help"});
  AddCompile(app, given.compile);
  AddInspect(app, given.inspect);

  AddBundle(app, given.bundle);

  CLI::App* command =
      app.add_subcommand("select", "List the kernels that some models use, for a smaller library");
  command->add_option("models", given.models, ".tlw files")->required();
  command->add_option("-o,--output", given.output, "The header to write, for -DTALLOW_SELECTION")
      ->required();
  SetExamples(*command, {"select encoder.tlw decoder.tlw -o selection.h"});
  command->callback([&] { Select(given.models, given.output); });
}

}  // namespace
}  // namespace tallow::cli

int main(int argc, char** argv) {
  // A wheel installs this program far from the libraries, so it links the backend.
  tallow::find_gpu_entry = [](tallow::Span<char> /*reason*/) { return &tallow::vulkan::Entry; };
  tallow::cli::Arguments given;
  return tallow::cli::Main(argc, argv, "tallow", "Compiles PyTorch models and runs them.", true,
                           [&](CLI::App& app) { AddCommands(app, given); });
}
