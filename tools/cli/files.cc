#include "tools/cli/files.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iomanip>

#include "compiler/ir/failure.h"

namespace tallow::cli {
namespace {

// Puts off the signals that would end the program. Any of its threads may get one, so a mask would
// not do.
class SignalsHeld {
 public:
  SignalsHeld() {
    for (size_t i = 0; i < std::size(kNumbers); ++i)
      handlers_[i] = std::signal(kNumbers[i], [](int number) { caught = number; });
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() {
    for (size_t i = 0; i < std::size(kNumbers); ++i)
      static_cast<void>(std::signal(kNumbers[i], handlers_[i]));
    if (caught != 0) static_cast<void>(std::raise(caught));
  }

 private:
  static constexpr int kNumbers[] = {SIGHUP, SIGINT, SIGTERM};
  static inline volatile std::sig_atomic_t caught = 0;

  void (*handlers_[std::size(kNumbers)])(int) = {};
};

// Puts back what was at a path, unless it is dropped.
class Undo {
 public:
  explicit Undo(std::string path)
      : path_(std::move(path)), old_(compiler::Text(path_, ".", getpid(), ".old")) {
    existed_ = access(path_.c_str(), F_OK) == 0;
    // Without links, the path is empty for a moment.
    has_old_ = existed_ && (link(path_.c_str(), old_.c_str()) == 0 ||
                            (errno != EEXIST && std::rename(path_.c_str(), old_.c_str()) == 0));
  }
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    if (!is_dropped_ && !existed_) unlink(path_.c_str());
    if (has_old_ && (is_dropped_ || std::rename(old_.c_str(), path_.c_str()) == 0))
      unlink(old_.c_str());
  }

  void Drop() { is_dropped_ = true; }

 private:
  std::string path_;
  std::string old_;
  bool existed_;
  bool has_old_;
  bool is_dropped_ = false;
};

}  // namespace

Bytes Map(const std::string& path, MappedFile& file) {
  compiler::ThrowIfFails(
      [&](Diagnostic& diagnostic) { return file.Open(path.c_str(), diagnostic); });
  return file.bytes();
}

std::string JsonInUtf8(Bytes text) {
  if (text.size() < 2 || text[0] + text[1] != 0xff + 0xfe) return {text.begin(), text.end()};
  const size_t high = text[0] == 0xff ? 1 : 0;
  std::string json;
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    const int unit = text[at + high] << 8 | text[at + 1 - high];
    json += unit < 0x80 ? std::string(1, static_cast<char>(unit))
                        : compiler::Text("\\u", std::hex, std::setfill('0'), std::setw(4), unit);
  }
  return json;
}

void MakeFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error) return;
  throw compiler::Failure::Usual(
      Error::kFileAccess, compiler::Text("cannot make the folder '", path, "': ", error.message()));
}

void WriteAtomically(const std::string& path, std::initializer_list<Bytes> pieces) {
  FileSet files;
  files.Add(path, pieces);
  files.Commit();
}

void FileSet::Add(const std::string& path, std::initializer_list<Bytes> pieces) {
  // An open file has no name yet, so a kill leaves nothing of it. But there may be only so many.
  constexpr size_t kMostOpen = 128;
  AtomicFile& file = files_.emplace_back();
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    TALLOW_TRY(file.Open(paths_.emplace_back(path).c_str(), diagnostic));
    for (const Bytes piece : pieces) TALLOW_TRY(file.Write(piece, diagnostic));
    return files_.size() > kMostOpen ? file.Finish(diagnostic) : Status();
  });
}

void FileSet::Commit() {
  const SignalsHeld held;
  compiler::ThrowIfFails([&](Diagnostic& diagnostic) {
    for (AtomicFile& file : files_) TALLOW_TRY(file.Finish(diagnostic));
    std::deque<Undo> undos;
    for (AtomicFile& file : files_) {
      if (&file != &files_.back()) undos.emplace_back(file.target());
      TALLOW_TRY(file.Commit(diagnostic));
    }
    for (Undo& undo : undos) undo.Drop();
    return Status();
  });
}

}  // namespace tallow::cli
