// Which cores this process has on Linux, and how many are worth a thread.
#pragma once

#include <bitset>

namespace tallow {

using CoreSet = std::bitset<1024>;

// Linux's logical CPUs that the process may use. The calling thread alone may be bound to fewer.
CoreSet ProcessCores();

// As Linux describes them in /sys and /proc. Only a test has a `root` that is not empty.
int CountThreadsFor(const CoreSet& allowed, const char* root);

}  // namespace tallow
