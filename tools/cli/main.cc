#include <iostream>

#include "CLI/CLI.hpp"
#include "compiler/ir/failure.h"
#include "tallow/tallow.h"
#include "tools/cli/commands.h"

namespace tallow::cli {
namespace {

constexpr int kErrorExit = 1;
constexpr int kUsageExit = 2;

// Takes one value each time, so that it does not swallow the file names after it.
void AddList(CLI::App& command, const char* flag, std::vector<std::string>& values,
             const char* name, const char* help) {
  command.add_option(flag, values, help)->type_name(name)->allow_extra_args(false);
}

void AddCallOptions(CLI::App& command, CallArguments& call, const char* inputs_help) {
  command.add_option("model", call.model, "A .tlw file")->required();
  command.add_option("inputs", call.inputs, inputs_help);
  command.add_option("--method", call.method, "The method to call")->capture_default_str();
  command.add_option("--threads", call.threads, "The default is one for each fast core")
      ->check(CLI::Range(1, 1024));
  command.add_option("--cache-dir", call.cache_dir, "Keep packed weights here, to start sooner")
      ->type_name("DIR");
  AddList(command, "--plugin", call.plugins, "LIBRARY", "Custom operators or a delegate");
}

int Main(int argc, char** argv) {
  CLI::App app("Compiles PyTorch models and runs them.", "tallow");
  app.set_version_flag("--version", std::string("tallow ") + tallow_version());
  app.require_subcommand(1);

  CompileArguments compile;
  CLI::App* command =
      app.add_subcommand("compile", "Turn a .pt2 file from torch.export.save into a .tlw file");
  command->add_option("model", compile.sources, "A .pt2 file, or several as METHOD=FILE")
      ->required();
  command->add_option("-o,--output", compile.output, "The .tlw file to write")->required();
  command
      ->add_option("--delegate", compile.delegate,
                   "xnnpack, none or a plugin's; several are tried in order")
      ->capture_default_str();
  AddList(*command, "--delegate-option", compile.delegate_options, "KEY=VALUE",
          "A compile spec for XNNPACK");
  AddList(*command, "--disable-op", compile.disabled_ops, "NAME",
          "Keep an operator off the delegate");
  AddList(*command, "--plugin", compile.plugins, "LIBRARY", "Custom operators or a delegate");
  command->add_option("--quantize", compile.quantize, "Trade some accuracy for speed and size")
      ->check(CLI::IsMember({"none", "int8-dynamic", "int8", "int4", "fp16", "bf16"}));
  AddList(*command, "--quantize-skip", compile.quantize_skip, "MODULE",
          "Leave a module unquantized; * matches anything");
  command->add_option("--calibration", compile.calibration, "Example inputs, which int8 needs")
      ->type_name("FILE.npz");
  command->add_flag("--int8-io", compile.int8_io, "Take and give int8 in place of floats");
  command->add_option("--optimize", compile.optimize, "With size, no memory is traded for speed")
      ->check(CLI::IsMember({"speed", "size"}))
      ->capture_default_str();
  command
      ->add_option("--schedule", compile.schedule,
                   "The order of operators; memory gives the smallest arena")
      ->check(CLI::IsMember({"memory", "dfs", "bfs", "rdfs", "stable-rdfs"}))
      ->capture_default_str();
  command->add_flag("--strip", compile.strip, "Leave out module names and source lines");
  command->footer("Example: tallow compile model.pt2 -o model.tlw");
  command->callback([&] { Compile(compile); });

  CallArguments call;
  std::string folder;
  command = app.add_subcommand("run", "Run a model on NumPy files");
  AddCallOptions(*command, call, "A .npy file for each input, or one .npz file with them by name");
  command->add_option("-o,--output", folder, "The folder for output_0.npy, ...")->required();
  command->footer("Example: tallow run model.tlw image.npy -o results");
  command->callback([&] { Run(call, folder); });

  bool json = false;
  bool check = false;
  command = app.add_subcommand("inspect", "Show what a model takes, gives and runs");
  command->add_option("model", call.model, "A .tlw file")->required();
  command->add_flag("--json", json, "Print JSON");
  command->add_flag("--check", check, "Verify the checksums of the weights too");
  command->callback([&] { Inspect(call.model, json, check); });

  command = app.add_subcommand("bench", "Time a model");
  AddCallOptions(*command, call, "As for run; the default is made-up data of the exported shapes");
  BenchArguments bench;
  command->add_flag("--profile", bench.profile, "Show the time of each operator");
  command->add_option("--trace", bench.trace, "Write one run as a trace that Perfetto opens")
      ->type_name("FILE");
  command->add_flag("--json", bench.json, "Print JSON");
  command->callback([&] { Bench(call, bench); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::vector<CLI::App*> given = app.get_subcommands();
    std::cerr << "error: " << error.what()
              << TALLOW_CAUSE("the command line is not one that tallow takes")
              << TALLOW_FIX("see: tallow ") << (given.empty() ? "" : given[0]->get_name() + " ")
              << "--help\n";
    return kUsageExit;
  }
  if (!std::cout.flush())
    throw compiler::Failure::Usual(Error::kFileAccess, "cannot write to the standard output");
  return 0;
}

}  // namespace
}  // namespace tallow::cli

int main(int argc, char** argv) {
  try {
    return tallow::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "error: out of memory" TALLOW_CAUSE("the model or its inputs are too large")
            TALLOW_FIX("make more memory available\n");
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return tallow::cli::kErrorExit;
}
