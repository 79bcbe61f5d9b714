#include "compiler/ir/constant_pool.h"

#include "runtime/executor/container.h"

namespace tallow::compiler {

uint64_t ConstantPool::Add(const Data& data) {
  if (data.bytes.empty()) return 0;
  const uint64_t checksum = Checksum(data.bytes);
  for (auto [at, end] = offsets_by_checksum_.equal_range(checksum); at != end; ++at) {
    const Bytes known = entries_.at(at->second).bytes;
    if (std::equal(known.begin(), known.end(), data.bytes.begin(), data.bytes.end())) {
      return at->second;
    }
  }
  const uint64_t offset = RoundUp(bytes_, schema::kAlignment);
  entries_.emplace(offset, data);
  offsets_by_checksum_.emplace(checksum, offset);
  bytes_ = offset + data.bytes.size();
  return offset;
}

const void* ConstantPool::Find(uint64_t offset, uint64_t bytes) const {
  if (offset == 0 && bytes == 0) return this;  // where Add puts what is empty
  const auto entry = entries_.find(offset);
  if (entry == entries_.end() || entry->second.bytes.size() < bytes) return nullptr;
  return entry->second.bytes.data();
}

}  // namespace tallow::compiler
