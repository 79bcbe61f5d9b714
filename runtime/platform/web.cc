// WebAssembly, through Emscripten. Its files are in memory, and its memory never shrinks.
#ifdef __EMSCRIPTEN__

#include <emscripten/emscripten.h>

#include "pthreadpool.h"
#include "runtime/platform/system.h"

namespace tallow::os {

void Advise(Bytes /*pages*/, Advice /*advice*/) {}
bool ReplaceWithZeroPages(Span<uint8_t> /*pages*/) { return false; }
void ReturnFreeMemory() {}

// A worker starts only while its page is idle, so all are started as the module loads.
int DefaultThreadCount() { return 1 + EM_ASM_INT(return Module['workers'] || 0); }

// They then serve one pool. JavaScript makes one call at a time, so nobody waits for it.
pthreadpool* CreateThreadPool(int /*count*/) {
  static pthreadpool* pool = nullptr;
  if (pool == nullptr) pool = pthreadpool_create(DefaultThreadCount());
  return pool;
}

void DestroyThreadPool(pthreadpool* /*pool*/) {}
bool MayUseTiles() { return false; }

}  // namespace tallow::os

#endif
