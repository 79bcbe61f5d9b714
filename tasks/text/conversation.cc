#include "tasks/text/conversation.h"

#include "tasks/text/tokenizer.h"

namespace tallow::tasks {

using jinja::Value;

Json ToJson(const Messages& messages) {
  Json json = Json::array();
  for (const Message& message : messages) {
    std::vector<std::string> parts(1);
    for (const char byte : message.content) {
      if (byte == kGuard) parts.emplace_back();
      if (byte != kGuard) parts.back() += byte;
    }
    json.push_back({{"role", message.role}, {"content", parts}});
  }
  return json;
}

Messages MessagesOf(const Json& json) {
  Messages messages;
  for (const Json& entry : json) {
    std::string content;
    for (const Json& part : entry.at("content")) content += part.get<std::string>() + kGuard;
    messages.push_back({entry.at("role"), content.substr(0, content.size() - 1)});
  }
  return messages;
}

ChatTemplate::ChatTemplate(std::string_view source, const Json& variables)
    : variables_({{"add_generation_prompt", true},
                  {"tools", Value::None()},
                  {"documents", Value::None()}}) {
  if (!source.empty()) block_ = jinja::Parse(source);
  for (const auto& [name, text] : variables.items()) variables_[name] = text.get<std::string>();
}

std::string ChatTemplate::Render(const Messages& messages) const {
  if (!block_) {
    std::string text;
    for (const Message& message : messages) text += message.content;
    return text;
  }
  Value::List list;
  for (const Message& message : messages)
    list.emplace_back(Value::kDict, Value::List{message.role, message.content},
                      Value::List{"role", "content"});
  jinja::Variables variables = variables_;
  variables["messages"] = Value(Value::kList, std::move(list));
  return jinja::Render(*block_, std::move(variables));
}

}  // namespace tallow::tasks
