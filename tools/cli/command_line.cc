#include "tools/cli/command_line.h"

#include <iostream>

#include "compiler/ir/failure.h"
#include "tallow/tallow.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/tasks.h"
#include "tools/cli/terminal.h"

namespace tallow::cli {
namespace {

using compiler::Failure;
using compiler::Text;

constexpr int kErrorExit = 1;
constexpr int kUsageExit = 2;

void AddCallOptions(CLI::App& command, CallArguments& call, bool takes_plugins,
                    const char* inputs_help) {
  command.add_option("model", call.model, "A .tlw file")->required();
  command.add_option("inputs", call.inputs, inputs_help);
  command.add_option("--method", call.method, "The method to call")->capture_default_str();
  command.add_option("--threads", call.threads, "The default is one for each fast core")
      ->check(CLI::Range(1, 1024));
  AddDevice(command, call.device);
  command.add_option("--cache-dir", call.cache_dir, "Keep packed weights here, to start sooner")
      ->type_name("DIR");
  command
      .add_option("--cache-size", call.cache_size,
                  "The most that the folder holds; 2GiB by default")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  command.add_option("--seed", call.seed, "Fix the model's random numbers")->type_name("NUMBER");
  command.add_option("--memory-limit", call.memory_limit, "Refuse to allocate more, as in 200MB")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("SIZE");
  if (takes_plugins)
    AddList(command, "--plugin", call.plugins, "LIBRARY", "Custom operators or a delegate");
}

int Parse(CLI::App& app, int argc, char** argv, bool takes_plugins) {
  app.set_version_flag("--version", std::string("tallow ") + tallow_version());
  app.require_subcommand(1);

  CallArguments call;
  std::string folder;
  CLI::App* command = app.add_subcommand("run", "Run a model on NumPy files");
  AddCallOptions(*command, call, takes_plugins,
                 "A .npy file for each input, or one .npz file with them by name");
  command->add_option("-o,--output", folder, "The folder for output_0.npy, ...")->required();
  SetExamples(*command, {"run model.tlw image.npy -o results",
                         "run model.tlw inputs.npz -o results --method decode"});
  command->callback([&] { Run(call, folder); });

  command = app.add_subcommand("bench", "Time a model");
  AddCallOptions(*command, call, takes_plugins,
                 "As for run; the default is made-up data of the exported shapes");
  BenchArguments bench;
  command->add_flag("--profile", bench.profile, "Show the time of each operator");
  command->add_option("--trace", bench.trace, "Write one run as a trace that Perfetto opens")
      ->type_name("FILE");
  command->add_flag("--json", bench.json, "Print JSON");
  SetExamples(*command, {"bench model.tlw --threads 1 --profile",
                         "bench model.tlw --profile --json >profile.json"});
  command->callback([&] { Bench(call, bench); });

  AddChat(app);
  AddTranscribe(app);
  AddEmbed(app);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::vector<CLI::App*> given = app.get_subcommands();
    // CLI11 would only say that a subcommand is required.
    const bool is_unknown = given.empty() && argc > 1;
    PrintError(
        Text(is_unknown ? Text("there is no command '", argv[1], "'") : error.what(),
             TALLOW_CAUSE("the command line is not one that tallow takes") TALLOW_FIX("see: "),
             app.get_name(), " ", given.empty() ? "" : given[0]->get_name() + " ", "--help"));
    return kUsageExit;
  }
  if (!std::cout.flush())
    throw Failure::Usual(Error::kFileAccess, "cannot write to the standard output");
  return 0;
}

}  // namespace

void AddList(CLI::App& command, const char* flag, std::vector<std::string>& values,
             const char* name, const char* help) {
  command.add_option(flag, values, help)->type_name(name)->allow_extra_args(false);
}

void AddDevice(CLI::App& command, int64_t& device) {
  const auto take = [&device](const std::string& name) {
    device = name == "cpu" ? TALLOW_CPU : name == "gpu" ? TALLOW_GPU : TALLOW_AUTO;
  };
  command
      .add_option_function<std::string>("--device", take,
                                        "For a model with a Vulkan body; the default is auto")
      ->check(CLI::IsMember({"auto", "cpu", "gpu"}));
}

void SetExamples(CLI::App& command, std::initializer_list<const char*> examples) {
  const CLI::App& app = command.get_parent() != nullptr ? *command.get_parent() : command;
  std::string text = "Examples:";
  for (const char* example : examples) text += Text("\n  ", app.get_name(), " ", example);
  command.footer(text);
}

int Main(int argc, char** argv, const char* name, const char* description, bool takes_plugins,
         FunctionRef<void(CLI::App&)> add_commands) {
  const Console console;
  try {
    CLI::App app(description, name);
    add_commands(app);
    return Parse(app, argc, app.ensure_utf8(argv), takes_plugins);
  } catch (const Failure& failure) {
    PrintError(failure.what());
  } catch (const std::bad_alloc&) {
    PrintError("out of memory" TALLOW_CAUSE("the model or its inputs are too large")
                   TALLOW_FIX("make more memory available"));
  } catch (const std::exception& error) {
    PrintError(Failure::Usual(Error::kInternal, error.what()).what());
  }
  return kErrorExit;
}

}  // namespace tallow::cli
