// What is shown only to a person at a terminal. Pipes and files get plain text.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace tallow::cli {

// For the standard output.
std::string Heading(const std::string& text);

// For the standard output. A model's text must not steer a terminal.
std::string Printable(std::string text);

// To the standard error. The message has its cause and fix.
void PrintError(const std::string& message);

// A line on the standard error that says what is going on, once that has taken a moment. It is
// wiped at the end, so print nothing while one exists.
class ProgressLine {
 public:
  explicit ProgressLine(std::string step);
  ~ProgressLine();

  void Show(const std::string& step);

 private:
  void Draw();

  std::mutex mutex_;
  std::condition_variable ended_;
  std::string step_;
  bool has_ended_ = false;
  std::thread thread_;
};

}  // namespace tallow::cli
