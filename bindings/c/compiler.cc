#include "tallow/compiler.h"

#include <cstdlib>
#include <cstring>

#include "api/compile.h"

#define XXH_INLINE_ALL
#include "compiler/ir/failure.h"
#include "xxhash.h"

int32_t tallow_compile(const char* request, const tallow_plugin* const* plugins,
                       size_t plugin_count, char** reply) {
  return tallow::CompileWithProgress(request, {plugins, plugins != nullptr ? plugin_count : 0},
                                     nullptr, reply);
}

// For the Python package, and in no header. Another thread may set the flag, to stop it.
extern "C" TALLOW_API int32_t tallow_private_compile_until(const char* request, const int32_t* stop,
                                                           char** reply) {
  const auto check = [stop](const std::string& /*step*/) {
    if (__atomic_load_n(stop, __ATOMIC_RELAXED) != 0)
      throw tallow::compiler::Failure(tallow::Error::kCancelled, "the compile was stopped");
  };
  return tallow::CompileWithProgress(request, {}, check, reply);
}

int32_t tallow_inspect(const void* data, size_t size, int32_t check, char** reply) {
  return tallow::Inspect({static_cast<const uint8_t*>(data), data != nullptr ? size : 0},
                         check != 0, reply);
}

// For the Python package's cache, and in no header. Python's own hashes are ten times slower.
extern "C" TALLOW_API void tallow_private_hash(const void* data, size_t size, void* sixteen_bytes) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  std::memcpy(sixteen_bytes, &hash, sizeof(hash));
}

void tallow_reply_free(char* reply) { std::free(reply); }
