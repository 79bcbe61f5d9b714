#include "bindings/c/handles.h"

using tallow::Container;
using tallow::Diagnostic;
using tallow::Status;

Status tallow_program::CheckUnchanged(Diagnostic& diagnostic) const {
  const auto is_intact = [&] {
    const Container& loaded = program->file().container();
    Container now;
    Diagnostic ignored;
    if (!OpenContainer(bytes, ignored, &now).ok()) return false;
    const bool is_sound =
        std::equal(std::begin(now.checksums), std::end(now.checksums), loaded.checksums) &&
        CheckEveryByte(bytes, now, ignored).ok();
    file.Release(bytes);
    return is_sound;
  };
  if (watch.Holds(is_intact)) return packed->CheckCacheUnchanged(diagnostic);
  return TALLOW_FAIL(diagnostic, kDamagedFile,
                     "the model's file has been written to since it was loaded"  //
                     TALLOW_CAUSE("something has overwritten it in place, as cp does") TALLOW_FIX(
                         "load it again; to update a model in use, rename a new file over it"));
}

Status tallow_program::CheckWeights(Diagnostic& diagnostic) const {
  if (has_sound_weights) return {};
  if (const uint64_t stamp = watch.stamp(); !packed->KnowsToBeSound(stamp)) {
    const Container& container = program->file().container();
    const Status status = tallow::CheckWeights(container, diagnostic);
    file.Release(container.sections[tallow::schema::kWeightSection]);
    TALLOW_TRY(status);
    packed->NoteSound(stamp);
  }
  has_sound_weights = true;
  return {};
}
