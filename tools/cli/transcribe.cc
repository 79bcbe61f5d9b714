#include <cmath>
#include <iomanip>
#include <iostream>

#include "compiler/ir/failure.h"
#include "tools/cli/command_line.h"
#include "tools/cli/owned_tensor.h"
#include "tools/cli/tasks.h"
#include "tools/cli/text.h"

namespace tallow::cli {
namespace {

using compiler::Text;

struct Arguments : TaskArguments {
  std::string audio;
  std::string format = "text";
  std::optional<std::string> language;
  bool translates = false;
};

std::string Clock(double seconds, char point) {
  const int64_t all = std::llround(seconds * 1000);
  return Text(std::setfill('0'), std::setw(2), all / 3'600'000, ':', std::setw(2),
              all / 60'000 % 60, ':', std::setw(2), all / 1000 % 60, point, std::setw(3),
              all % 1000);
}

// On one line, and with nothing that a player would take for markup. SRT has no escapes.
std::string Cue(const std::string& text, const std::string& format) {
  std::string cue;
  for (const char c : text) {
    const size_t mark = std::string_view(format == "vtt"   ? "<>&"
                                         : format == "srt" ? "<>"
                                                           : "")
                            .find(c);
    constexpr const char* kEscapes[] = {"&lt;", "&gt;", "&amp;"};
    constexpr const char* kLookAlikes[] = {"\u2039", "\u203a"};
    if (mark == std::string_view::npos) cue += c == '\n' || c == '\r' || c == '\t' ? ' ' : c;
    if (mark != std::string_view::npos) cue += format == "vtt" ? kEscapes[mark] : kLookAlikes[mark];
  }
  return Plain(cue);
}

std::string Entry(const tallow_segment& segment, size_t number, const std::string& format) {
  const std::string text(segment.text.data, segment.text.size);
  if (format == "json") {
    const Json entry = {{"text", text},
                        {"start", segment.start},
                        {"end", segment.end},
                        {"language", segment.language}};
    return Text(number > 1 ? ",\n  " : "\n  ", report::Dump(entry));
  }
  if (format == "text") return Cue(text, format) + "\n";
  const char point = format == "srt" ? ',' : '.';
  return Text(format == "srt" ? Text(number, "\n") : "", Clock(segment.start, point), " --> ",
              Clock(segment.end, point), "\n", Cue(text, format), "\n\n");
}

void Transcribe(const Arguments& arguments) {
  const tallow_transcriber_options options = {
      sizeof(options), arguments.threads,
      arguments.language ? arguments.language->c_str() : nullptr, arguments.translates ? 1 : 0,
      arguments.device};
  tallow_transcriber* transcriber = nullptr;
  Check(tallow_transcriber_create(arguments.Load().get(), &options, &transcriber));
  const Handle<tallow_transcriber> owner(transcriber, tallow_transcriber_free);
  Check(tallow_transcriber_open(transcriber, arguments.audio.c_str()));
  std::cout << (arguments.format == "vtt" ? "WEBVTT\n\n" : arguments.format == "json" ? "[" : "");
  tallow_segment segment = {};
  for (size_t number = 1; std::cout; ++number) {
    Check(tallow_transcriber_next(transcriber, &segment));
    if (segment.text.data == nullptr) break;
    std::cout << Entry(segment, number, arguments.format) << std::flush;
  }
  if (arguments.format == "json") std::cout << "\n]\n";
}

}  // namespace

void AddTranscribe(CLI::App& app) {
  const auto given = std::make_shared<Arguments>();
  CLI::App* command = app.add_subcommand("transcribe", "Turn speech into text");
  given->AddTo(*command);
  command->add_option("audio", given->audio, "A WAV, AIFF, FLAC or MP3 file")->required();
  command->add_option("--format", given->format, "Of what is printed")
      ->check(CLI::IsMember({"text", "srt", "vtt", "json"}))
      ->capture_default_str();
  command->add_option("--language", given->language,
                      "A code such as de; by default it is detected");
  command->add_flag("--translate", given->translates, "Give the text in English");
  SetExamples(*command, {"transcribe whisper.tlw talk.wav",
                         "transcribe whisper.tlw film.mp3 --format srt >film.srt"});
  command->callback([given] { Transcribe(*given); });
}

}  // namespace tallow::cli
