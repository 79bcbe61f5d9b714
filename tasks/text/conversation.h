// Messages, and the prompt that a model's chat template makes of them.
#pragma once

#include <optional>

#include "tasks/json.h"
#include "tasks/text/jinja/render.h"

namespace tallow::tasks {

struct Message {
  std::string role;
  std::string content;  // with guards
};

using Messages = std::vector<Message>;

// JSON holds only UTF-8, so a content is the list of its parts between guards.
Json ToJson(const Messages& messages);
Messages MessagesOf(const Json& json);

class ChatTemplate {
 public:
  // The variables are strings, such as bos_token. Without a source, the contents follow each other.
  ChatTemplate(std::string_view source, const Json& variables);

  bool is_plain() const { return !block_; }
  // With the start of a reply at its end.
  std::string Render(const Messages& messages) const;

 private:
  std::optional<jinja::Node> block_;
  jinja::Variables variables_;
};

}  // namespace tallow::tasks
