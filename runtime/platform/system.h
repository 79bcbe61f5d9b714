// What Tallow needs of an operating system. Each has a file of its own, and those that follow POSIX
// share one more. Paths are UTF-8, files are the C library's descriptors, and a failure sets errno.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/span.h"

struct pthreadpool;

namespace tallow::os {

inline constexpr size_t kPathBytes = 4096;
using Path = char[kPathBytes];

// Since 1970.
using Nanoseconds = int64_t;
inline constexpr Nanoseconds kSecond = 1'000'000'000;

struct FileInfo {
  enum Kind : uint8_t { kOther, kFile, kFolder };

  Kind kind;
  // These two tell it from all other files.
  uint64_t device;
  uint64_t number;
  uint64_t size;
  uint64_t links;
  Nanoseconds read;
  Nanoseconds written;
  Nanoseconds changed;  // its bytes, its names or its times
};

// Where the system can, a peek follows no link and leaves the time of reading as it is.
enum class Reading : uint8_t { kUse, kPeek };
// Gives -1 if it fails. It does not wait for a pipe. The file may still be renamed and removed.
int OpenToRead(const char* path, Reading reading = Reading::kUse);
int Duplicate(int descriptor);
void Close(int descriptor);
bool ReadAll(int descriptor, Span<uint8_t> bytes);

bool Describe(int descriptor, FileInfo* info);
// It follows symbolic links.
bool Describe(const char* path, FileInfo* info);
// Of a file that exists, without symbolic links, and with slashes between its parts.
bool FullPath(const char* path, Path& full);

enum class Access : uint8_t { kUsual, kOwnerOnly };
// With its parents. It may be there already.
bool MakeFolder(const char* path, Access access);
bool ListFolder(const char* path, FunctionRef<void(const char* name)> visit);
bool Link(const char* path, const char* other_name);
// It replaces what is there, even if that is mapped.
bool Rename(const char* from, const char* to);
bool Remove(const char* path);

// The clock that stamps files, which may tick only every few milliseconds.
Nanoseconds FileClock();
void SetTimeOfWriting(const char* path, Nanoseconds time);

// The offset of a mapping is a multiple of this.
size_t MappingUnit();
// Read-only. Null if it fails.
const uint8_t* Map(int descriptor, uint64_t offset, size_t bytes);
void Unmap(Bytes pages);
#ifdef __linux__
inline constexpr bool kHasHugePages = true;
#else
inline constexpr bool kHasHugePages = false;
#endif
// Hints about whole pages, which do not change what can be read. kRelease is only for a mapping.
enum class Advice : uint8_t { kHugePages, kPopulate, kRelease };
void Advise(Bytes pages, Advice advice);

void* AllocateAligned(size_t alignment, size_t bytes);
void FreeAligned(void* memory);
// For whole pages from AllocateAligned. Where it returns false, they are as they were.
bool ReplaceWithZeroPages(Span<uint8_t> pages);
// Asks the C library to give the system the pages that are free.
void ReturnFreeMemory();

int ProcessId();
// The fast cores that this process may run on, within its CPU quota.
int DefaultThreadCount();
// Null if it fails. In a browser, the pool has the size that the page was set up for.
pthreadpool* CreateThreadPool(int count);
void DestroyThreadPool(pthreadpool* pool);
// Whether the system keeps AMX's tiles for this process.
bool MayUseTiles();

// Loads a shared library for good, and gives the address of a function in it, or null and why.
void* FindInLibrary(const char* path, const char* name, Span<char> reason);
// The same, for libNAME.so or this system's form of that. It is sought beside the library that
// holds this code, and then where the system looks.
void* FindInOwnLibrary(const char* library, const char* name, Span<char> reason);

}  // namespace tallow::os
