#include "compiler/formats/zip_archive.h"

#include "compiler/ir/limits.h"
#include "runtime/platform/streams.h"
#include "unzip.h"

namespace tallow::compiler {
namespace {

// On Windows, its own way to open a file would not take the path for UTF-8.
unzFile Open(const std::string& path) {
  zlib_filefunc64_def functions = {};
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = [](void* /*opaque*/, const void* name, int /*mode*/) -> void* {
    return os::OpenStream(static_cast<const char*>(name)).release();
  };
  return unzOpen2_64(path.c_str(), &functions);
}

}  // namespace

ZipArchive::ZipArchive(std::shared_ptr<const MappedFile> file, std::string path,
                       uint64_t most_compression)
    : file_(std::move(file)),
      path_(std::move(path)),
      zip_(Open(path_), unzClose),
      most_compression_(most_compression) {
  constexpr const char* kBadContents = "it is truncated, or its table of contents is damaged";
  if (zip_ == nullptr) FailDamaged(kBadContents);
  int status = unzGoToFirstFile(zip_.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(zip_.get())) {
    char name[4096] = {};
    unz64_file_pos position = {};
    unzGetCurrentFileInfo64(zip_.get(), nullptr, name, sizeof(name) - 1, nullptr, 0, nullptr, 0);
    unzGetFilePos64(zip_.get(), &position);
    entries_[name] = {position.pos_in_zip_directory, position.num_of_file};
  }
  if (status != UNZ_END_OF_LIST_OF_FILE) FailDamaged(kBadContents);
}

Data ZipArchive::Read(const std::string& name, bool is_aligned) {
  constexpr uint64_t kCheckedAtOnce = 4 << 20;
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) FailDamaged("it lacks " + name);
  const unz64_file_pos position = {entry->second.directory_position, entry->second.number};
  unz_file_info64 info = {};
  if (unzGoToFilePos64(zip_.get(), &position) != UNZ_OK ||
      unzGetCurrentFileInfo64(zip_.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK ||
      unzOpenCurrentFile(zip_.get()) != UNZ_OK) {
    FailDamaged(name + " is damaged, or compressed with something other than deflate");
  }
  const Bytes file = file_->bytes();
  const uint64_t offset = unzGetCurrentFileZStreamPos64(zip_.get());
  const uint64_t bytes = info.uncompressed_size;
  const Limit limit = {(uint64_t{256} << 20) + most_compression_ * file.size(), "unzipped bytes"};
  limit.Check(bytes);
  limit.Check(unzipped_bytes_ += bytes);

  Data data;
  if (info.compression_method == 0 && (offset % 8 == 0 || !is_aligned) &&
      FitsWithin(offset, bytes + (is_aligned ? kTensorPadding : 0), file.size())) {
    data = {file_, {file.data() + offset, bytes}};
  } else {
    uint8_t* contents = nullptr;
    data = Data::Allocate(bytes, &contents);
    for (uint64_t done = 0; done < bytes;) {
      const int read = unzReadCurrentFile(zip_.get(), contents + done,
                                          std::min<uint64_t>(bytes - done, 1 << 30));
      if (read <= 0) FailDamaged(name + " is damaged");
      done += read;
    }
  }
  unzCloseCurrentFile(zip_.get());
  // PyTorch writes 0 when it is told to skip checksums.
  uLong crc = 0;
  for (uint64_t done = 0; info.crc != 0 && done < bytes; done += kCheckedAtOnce) {
    const Bytes part = {data.bytes.data() + done,
                        static_cast<size_t>(std::min(kCheckedAtOnce, bytes - done))};
    crc = crc32_z(crc, part.data(), part.size());
    if (!is_aligned) file_->Release(part);
  }
  if (crc != info.crc) {
    FailDamaged("the checksum of " + name + " is wrong");
  }
  return data;
}

void ZipArchive::FailDamaged(const std::string& detail) const {
  throw Failure(Error::kDamagedFile, Text("cannot read '", path_, "': ", detail),
                "the file was changed or cut short after it was saved",
                "copy or download it again, or save it again");
}

}  // namespace tallow::compiler
