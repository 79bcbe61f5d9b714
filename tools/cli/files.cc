#include "tools/cli/files.h"

#include <codecvt>
#include <csignal>
#include <cstring>
#include <locale>

#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "runtime/platform/streams.h"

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
#ifdef _WIN32
  static constexpr int kNumbers[] = {SIGBREAK, SIGINT, SIGTERM};
#else
  static constexpr int kNumbers[] = {SIGHUP, SIGINT, SIGTERM};
#endif
  static inline volatile std::sig_atomic_t caught = 0;

  void (*handlers_[std::size(kNumbers)])(int) = {};
};

// Puts back what was at a path, unless it is dropped.
class Undo {
 public:
  explicit Undo(std::string path)
      : path_(std::move(path)), old_(compiler::Text(path_, ".", os::ProcessId(), ".old")) {
    existed_ = compiler::KindAt(path_).has_value();
    // Without links, the path is empty for a moment.
    has_old_ = existed_ && (os::Link(path_.c_str(), old_.c_str()) ||
                            (errno != EEXIST && os::Rename(path_.c_str(), old_.c_str())));
  }
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    if (!is_dropped_ && !existed_) os::Remove(path_.c_str());
    if (has_old_ && (is_dropped_ || os::Rename(old_.c_str(), path_.c_str())))
      os::Remove(old_.c_str());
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

// The standard has deprecated these, and has nothing in their place.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
std::string Utf8Of(Bytes text, const std::string& name) {
  const std::string bytes(text.begin(), text.end());
  std::wstring_convert<std::codecvt_utf8<char32_t, 0x10ffff, std::consume_header>, char32_t> utf8(
      "", U"?");
  std::wstring_convert<std::codecvt_utf16<char32_t, 0x10ffff, std::consume_header>, char32_t> utf16(
      "", U"?");
  const bool is_wide = text.size() >= 2 && text[0] + text[1] == 0xff + 0xfe;
  const std::u32string characters = is_wide ? utf16.from_bytes(bytes) : utf8.from_bytes(bytes);
  const size_t read = is_wide ? utf16.converted() : utf8.converted();
  if (read < bytes.size() || characters.find(U'\0') != std::u32string::npos) {
    throw compiler::Failure(
        Error::kBadData,
        compiler::Text(name, " is not text in UTF-8, from byte ",
                       std::min(read, is_wide ? read : bytes.find('\0')), " on"),
        "it is in another encoding, such as Windows-1252, or is no text", "save it as UTF-8");
  }
  return utf8.to_bytes(characters);
}
#pragma GCC diagnostic pop

std::string ReadText(const std::string& path) {
  const std::optional<std::string> bytes = os::ReadStream(path.c_str());
  if (!bytes) {
    throw compiler::Failure::Usual(
        Error::kFileAccess, compiler::Text("cannot read '", path, "': ", std::strerror(errno)));
  }
  return Utf8Of(BytesOf(bytes->data(), bytes->size()), "'" + path + "'");
}

void MakeFolder(const std::string& path) {
  if (os::MakeFolder(path.c_str(), os::Access::kUsual)) return;
  throw compiler::Failure::Usual(
      Error::kFileAccess,
      compiler::Text("cannot make the folder '", path, "': ", std::strerror(errno)));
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
