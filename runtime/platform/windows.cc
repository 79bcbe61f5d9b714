// Memory, cores and libraries on Windows 10 and later.
#ifdef _WIN32

#include <malloc.h>

#include <cstdio>
#include <cstring>
#include <iterator>

#include "pthreadpool.h"
#include "runtime/platform/windows_support.h"

namespace tallow::os {

size_t MappingUnit() {
  SYSTEM_INFO info;
  GetSystemInfo(&info);
  return info.dwAllocationGranularity;
}

const uint8_t* Map(int descriptor, uint64_t offset, size_t bytes) {
  const HANDLE mapping =
      CreateFileMappingW(HandleOf(descriptor), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (!Check(mapping != nullptr)) return nullptr;
  void* pages = MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>(offset >> 32),
                              static_cast<DWORD>(offset), bytes);
  Check(pages != nullptr);
  CloseHandle(mapping);
  return static_cast<const uint8_t*>(pages);
}

void Unmap(Bytes pages) { UnmapViewOfFile(pages.data()); }

void Advise(Bytes pages, Advice advice) {
  WIN32_MEMORY_RANGE_ENTRY range = {const_cast<uint8_t*>(pages.data()), pages.size()};
  if (advice == Advice::kPopulate) PrefetchVirtualMemory(GetCurrentProcess(), 1, &range, 0);
  // Pages that were not locked leave the working set.
  if (advice == Advice::kRelease) VirtualUnlock(range.VirtualAddress, range.NumberOfBytes);
}

void* AllocateAligned(size_t alignment, size_t bytes) { return _aligned_malloc(bytes, alignment); }
void FreeAligned(void* memory) { _aligned_free(memory); }
// They would have to be given up first, and might then not be had again.
bool ReplaceWithZeroPages(Span<uint8_t> /*pages*/) { return false; }
void ReturnFreeMemory() { _heapmin(); }

int ProcessId() { return static_cast<int>(GetCurrentProcessId()); }

// One for each core of the fastest class. The process's mask is that of its own group of cores.
int DefaultThreadCount() {
  using Core = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  alignas(Core) uint8_t list[64 << 10];
  DWORD bytes = sizeof(list);
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GROUP_AFFINITY own;
  if (GetLogicalProcessorInformationEx(RelationProcessorCore, reinterpret_cast<Core*>(list),
                                       &bytes) == 0 ||
      GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) == 0 ||
      GetThreadGroupAffinity(GetCurrentThread(), &own) == 0)
    return 1;
  int counts[UINT8_MAX + 1] = {};
  for (DWORD at = 0; at < bytes; at += reinterpret_cast<const Core*>(list + at)->Size) {
    const PROCESSOR_RELATIONSHIP& core = reinterpret_cast<const Core*>(list + at)->Processor;
    // Older headers of MinGW's have no name for the class, which follows the flags.
    const BYTE speed = reinterpret_cast<const BYTE*>(&core)[1];
    if (core.GroupMask[0].Group == own.Group &&
        (allowed == 0 || (core.GroupMask[0].Mask & allowed) != 0))
      ++counts[speed];
  }
  for (int speed = UINT8_MAX; speed >= 0; --speed) {
    if (counts[speed] > 0) return counts[speed];
  }
  return 1;
}

pthreadpool* CreateThreadPool(int count) { return pthreadpool_create(count); }
void DestroyThreadPool(pthreadpool* pool) { pthreadpool_destroy(pool); }

// Where it is on, Windows makes room for the tiles as a thread first uses them.
bool MayUseTiles() {
  constexpr DWORD64 kTileData = DWORD64{1} << 18;
  return (GetEnabledXStateFeatures() & kTileData) != 0;
}

void* FindInLibrary(const char* path, const char* name, Span<char> reason) {
  // What it needs is sought beside it and in the system's folder, and not in the current one.
  const HMODULE library =
      LoadLibraryExW(WidePath(path).data(), nullptr,
                     LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  void* function =
      library != nullptr ? reinterpret_cast<void*>(GetProcAddress(library, name)) : nullptr;
  if (function != nullptr) return function;
  const DWORD error = GetLastError();
  std::snprintf(reason.data(), reason.size(), "%s (error %lu)",
                library != nullptr             ? "it does not export that function"
                : error == ERROR_MOD_NOT_FOUND ? "it is missing, or a DLL that it needs is"
                                               : "it is no DLL for this CPU, or did not start",
                error);
  return nullptr;
}

void* FindInOwnLibrary(const char* library, const char* name, Span<char> reason) {
  HMODULE own = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<const wchar_t*>(&FindInOwnLibrary), &own);
  wchar_t wide[kPathBytes] = {};
  GetModuleFileNameW(own, wide, kPathBytes - 1);
  Path path = {};
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, kPathBytes - 1, nullptr, nullptr);
  char* slash = std::strrchr(path, '\\');
  if (slash != nullptr) std::snprintf(slash, std::end(path) - slash, "\\%s.dll", library);
  return FindInLibrary(path, name, reason);
}

}  // namespace tallow::os

#endif
