#include "runtime/platform/linux_cores.h"

#ifdef __linux__

#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "runtime/platform/system.h"

namespace tallow {
namespace {

// A short file of the kernel's. It is empty if it cannot be read.
struct Text {
  Text(const char* root, const char* folder, const char* name) {
    char path[PATH_MAX];
    std::snprintf(path, sizeof(path), "%s%s/%s", root, folder, name);
    FILE* file = std::fopen(path, "re");
    if (file == nullptr) return;
    bytes[std::fread(bytes, 1, sizeof(bytes) - 1, file)] = '\0';
    std::fclose(file);
  }

  double Number() const { return std::strtod(bytes, nullptr); }

  // Of a list such as "0-3,8".
  CoreSet Cores() const {
    CoreSet cores;
    for (const char* at = bytes; *at >= '0' && *at <= '9';) {
      char* end = nullptr;
      const size_t first = std::strtoul(at, &end, 10);
      const size_t last = *end == '-' ? std::strtoul(end + 1, &end, 10) : first;
      for (size_t i = first; i <= last && i < cores.size(); ++i) cores[i] = true;
      at = *end == ',' ? end + 1 : end;
    }
    return cores;
  }

  char bytes[2048] = {};
};

bool IsLittle(uint64_t midr) {
  // Arm's A53, A35, A55, A510 and A520, and Qualcomm's Silver cores, by maker and part.
  constexpr uint64_t kParts[] = {0x41d03, 0x41d04, 0x41d05, 0x41d46,
                                 0x41d80, 0x51801, 0x51803, 0x51805};
  const uint64_t part = (midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff);
  return std::find(std::begin(kParts), std::end(kParts), part) != std::end(kParts);
}

// In any unit, or 0 if it is not known. Older kernels give only the clock.
double SpeedOf(const char* root, const char* folder) {
  if (const double capacity = Text(root, folder, "cpu_capacity").Number(); capacity > 0)
    return capacity;
  const Text midr(root, folder, "regs/identification/midr_el1");
  return Text(root, folder, "cpufreq/cpuinfo_max_freq").Number() *
         (IsLittle(std::strtoull(midr.bytes, nullptr, 16)) ? 0.5 : 1);
}

int CountFastCores(CoreSet allowed, const char* root) {
  // A slower one would hold the others up at the end of each layer.
  constexpr double kLeastShare = 0.55;
  // Intel's efficient cores have half the vector units, whatever their clock.
  const CoreSet performance = allowed & ~Text(root, "/sys/devices/cpu_atom", "cpus").Cores();
  if (performance.any()) allowed = performance;
  double speeds[CoreSet().size()];
  double* end = speeds;
  for (size_t i = 0; i < allowed.size(); ++i) {
    if (!allowed[i]) continue;
    char folder[64];
    std::snprintf(folder, sizeof(folder), "/sys/devices/system/cpu/cpu%zu", i);
    allowed &= ~Text(root, folder, "topology/thread_siblings_list").Cores();
    *end++ = SpeedOf(root, folder);
  }
  if (end == speeds) return 1;
  const double least = kLeastShare * *std::max_element(speeds, end);
  return static_cast<int>(std::count_if(speeds, end, [&](double own) { return own >= least; }));
}

// The least of a cgroup and those above it, in cores.
double QuotaOf(const char* root, const char* mount, const char* group) {
  char folder[PATH_MAX];
  std::snprintf(folder, sizeof(folder), "%s%s", mount, group);
  double least = INFINITY;
  for (char* end = folder + std::strlen(folder); end >= folder + std::strlen(mount);
       end = std::strrchr(folder, '/')) {
    *end = '\0';
    const Text both(root, folder, "cpu.max");
    const char* space = std::strchr(both.bytes, ' ');
    const double quota = space != nullptr ? both.Number() / std::strtod(space, nullptr)
                                          : Text(root, folder, "cpu.cfs_quota_us").Number() /
                                                Text(root, folder, "cpu.cfs_period_us").Number();
    if (quota > 0) least = std::min(least, quota);
  }
  return least;
}

double Quota(const char* root) {
  Text groups(root, "/proc/self", "cgroup");
  double least = INFINITY;
  char* rest = nullptr;
  for (char* line = strtok_r(groups.bytes, "\n", &rest); line != nullptr;
       line = strtok_r(nullptr, "\n", &rest)) {
    const char* group = std::strstr(line, ":/");
    if (group == nullptr) continue;
    if (std::strncmp(line, "0::", 3) == 0) {
      least = std::min(least, QuotaOf(root, "/sys/fs/cgroup", group + 1));
    } else if (std::strstr(line, ":cpu,") != nullptr || std::strstr(line, "cpu:/") != nullptr) {
      least = std::min(least, QuotaOf(root, "/sys/fs/cgroup/cpu", group + 1));
    }
  }
  return least;
}

}  // namespace

int CountThreadsFor(const CoreSet& allowed, const char* root) {
  return static_cast<int>(std::min<double>(CountFastCores(allowed, root), std::ceil(Quota(root))));
}

namespace {

int FindOpenMp(dl_phdr_info* library, size_t /*size*/, void* path) {
  for (const char* name : {"/libgomp", "/libomp", "/libiomp"}) {
    if (library->dlpi_name != nullptr && std::strstr(library->dlpi_name, name) != nullptr)
      return std::snprintf(static_cast<char*>(path), PATH_MAX, "%s", library->dlpi_name);
  }
  return 0;
}

// Under OMP_PROC_BIND, OpenMP binds the first thread as it loads. Then it alone knows what the
// process had. Python loads it privately, so its functions must be found through its file.
void AddOpenMpPlaces(CoreSet& cores) {
  char path[PATH_MAX];
  void* library =
      dl_iterate_phdr(FindOpenMp, path) > 0 ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) return;
  const auto count = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  const int places = count != nullptr && size != nullptr && list != nullptr ? count() : 0;
  for (int place = 0; place < places; ++place) {
    int ids[CoreSet().size()];
    if (size(place) > static_cast<int>(std::size(ids))) continue;
    list(place, ids);
    for (int i = 0; i < size(place); ++i) cores[ids[i] % cores.size()] = true;
  }
  dlclose(library);
}

}  // namespace

CoreSet ProcessCores() {
  CoreSet cores;
  const auto add = [&](pid_t thread) {
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof(own), &own) != 0) return;
    for (size_t i = 0; i < std::min<size_t>(cores.size(), CPU_SETSIZE); ++i)
      cores[i] = cores[i] || CPU_ISSET(i, &own);
  };
  add(0);
  if (cores.count() > 1) return cores;
  // If it was the whole process that was bound, as by taskset, the other threads are too.
  os::ListFolder("/proc/self/task", [&](const char* thread) {
    add(static_cast<pid_t>(std::strtol(thread, nullptr, 10)));
  });
  AddOpenMpPlaces(cores);
  return cores;
}

}  // namespace tallow

#endif
