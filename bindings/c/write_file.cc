// For the Python package, and in no header.
#include <cerrno>

#include "runtime/platform/atomic_file.h"
#include "tallow/tallow.h"

// Gives 0, or the system's number for the error.
extern "C" TALLOW_API int tallow_private_write_file(const char* path, const uint8_t* data,
                                                    size_t size, int is_private) {
  using Access = tallow::os::Access;
  tallow::AtomicFile file;
  tallow::Diagnostic ignored;
  const bool is_written =
      file.Open(path, ignored, is_private != 0 ? Access::kOwnerOnly : Access::kUsual).ok() &&
      file.Write({data, size}, ignored).ok() && file.Commit(ignored).ok();
  return is_written ? 0 : errno != 0 ? errno : EIO;
}
