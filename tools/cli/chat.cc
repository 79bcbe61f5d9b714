#include <atomic>
#include <csignal>
#include <iostream>

#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "tools/cli/command_line.h"
#include "tools/cli/console.h"
#include "tools/cli/files.h"
#include "tools/cli/owned_tensor.h"
#include "tools/cli/tasks.h"
#include "tools/cli/terminal.h"

namespace tallow::cli {
namespace {

struct Arguments : TaskArguments {
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  std::optional<uint64_t> seed;
  std::vector<std::string> stops;
  std::string schema_file;
  std::string conversation;
  tallow_reply_options reply = tallow_reply_defaults();
};

// While one exists, Ctrl-C ends the reply and not the program.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(tallow_chat* chat) {
    running = chat;
    before_ = std::signal(SIGINT, [](int) { tallow_chat_cancel(running); });
  }
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;
  CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;
  ~CancelOnInterrupt() {
    static_cast<void>(std::signal(SIGINT, before_));
    running = nullptr;
  }

 private:
  static inline std::atomic<tallow_chat*> running{nullptr};
  void (*before_)(int);
};

void Reply(tallow_chat* chat, const std::string& text, const Arguments& arguments) {
  Check(tallow_chat_begin(chat, text.data(), text.size(), &arguments.reply));
  for (tallow_text piece = {"", 0}; piece.data != nullptr && std::cout;
       Check(tallow_chat_next(chat, &piece)))
    std::cout << Printable({piece.data, piece.size}) << std::flush;
  std::cout << '\n' << std::flush;
  if (!arguments.conversation.empty())
    Check(tallow_chat_save(chat, arguments.conversation.c_str()));
  tallow_chat_info info = {};
  Check(tallow_chat_describe(chat, &info));
  if (info.ending == TALLOW_CONTEXT_FULL)
    std::cerr << "The reply is cut short, as the model's context of " << info.context
              << " tokens is full.\n";
}

void Converse(tallow_chat* chat, const Arguments& arguments) {
  const bool is_typed = IsTerminal(kInput);
  std::string line;
  for (bool is_first = true; std::cout; is_first = false) {
    if (is_typed) std::cerr << "> ";
    if (!ReadLine(line)) return;
    if (is_first) line = Utf8Of(BytesOf(line.data(), line.size()), "the standard input");
    if (!line.empty() && line.back() == '\r') line.pop_back();
    if (line.empty()) continue;
    try {
      std::optional<CancelOnInterrupt> cancel;
      if (is_typed) cancel.emplace(chat);
      Reply(chat, line, arguments);
    } catch (const compiler::Failure& failure) {
      // A person can try another message, and should not lose the conversation.
      if (!is_typed) throw;
      PrintError(failure.what());
    }
  }
}

void Chat(Arguments arguments) {
  const std::string schema = arguments.schema_file.empty() ? "" : ReadText(arguments.schema_file);
  std::vector<const char*> stops;
  stops.reserve(arguments.stops.size());
  for (const std::string& stop : arguments.stops) stops.push_back(stop.c_str());
  arguments.reply.stops = stops.data();
  arguments.reply.stop_count = stops.size();
  if (arguments.seed) arguments.reply.seed = &*arguments.seed;
  if (!arguments.schema_file.empty()) arguments.reply.json_schema = schema.c_str();
  const tallow_chat_options options = {sizeof(options), arguments.threads,
                                       arguments.system ? arguments.system->c_str() : nullptr,
                                       arguments.device};
  tallow_chat* chat = nullptr;
  Check(tallow_chat_create(arguments.Load().get(), &options, &chat));
  const Handle<tallow_chat> owner(chat, tallow_chat_free);
  if (compiler::KindAt(arguments.conversation))
    Check(tallow_chat_restore(chat, arguments.conversation.c_str()));
  if (arguments.prompt) return Reply(chat, *arguments.prompt, arguments);
  Converse(chat, arguments);
}

}  // namespace

void AddChat(CLI::App& app) {
  const auto given = std::make_shared<Arguments>();
  tallow_reply_options& reply = given->reply;
  CLI::App* command =
      app.add_subcommand("chat", "Talk to a language model, a line for each message");
  given->AddTo(*command);
  command->add_option("--prompt", given->prompt, "Print only the reply to this");
  command->add_option("--system", given->system, "The system message");
  command->add_option("--temperature", reply.temperature, "0 takes the likeliest token")
      ->capture_default_str();
  command->add_option("--max-tokens", reply.max_tokens, "In one reply")
      ->check(CLI::Range(0, INT32_MAX).description(""));
  command->add_option("--seed", given->seed, "Fix the random numbers")->type_name("NUMBER");
  command->add_option("--top-k", reply.top_k, "Choose among so many tokens; 0 is all");
  command->add_option("--top-p", reply.top_p,
                      "Choose among the likeliest that have this probability");
  command->add_option("--min-p", reply.min_p, "Leave out tokens below this share of the likeliest");
  command->add_option("--repetition-penalty", reply.repetition_penalty, "1 is none");
  command->add_option("--presence-penalty", reply.presence_penalty, "0 is none");
  command->add_option("--frequency-penalty", reply.frequency_penalty, "0 is none");
  AddList(*command, "--stop", given->stops, "TEXT", "End a reply before this");
  command->add_option("--json-schema", given->schema_file, "Hold replies to it")->type_name("FILE");
  command
      ->add_option("--conversation", given->conversation,
                   "Go on from this file, and save to it after each reply")
      ->type_name("FILE");
  SetExamples(*command,
              {"chat chat.tlw", "chat chat.tlw --prompt 'What is tallow?' --temperature 0"});
  command->callback([given] { Chat(*given); });
}

}  // namespace tallow::cli
