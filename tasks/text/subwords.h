// The third step of tokenizing: from a word to ids, by BPE, WordPiece or Unigram.
#pragma once

#include <memory>

#include "tasks/text/tokenizer_file.h"

namespace tallow::tasks {

// The tokens that a word may not become, though it spells them.
struct Forbidden {
  bool Has(int32_t id) const { return static_cast<size_t>(id) < ids.size() && ids[id]; }

  std::vector<bool> ids;
};

class SubwordModel {
 public:
  // The vocabulary is the file's, and outlives the model.
  static std::unique_ptr<SubwordModel> Make(const TokenizerFile& file,
                                            const Vocabulary& vocabulary);

  virtual ~SubwordModel() = default;
  virtual void Encode(std::string_view word, const Forbidden& forbidden, Ids& ids) const = 0;
};

}  // namespace tallow::tasks
