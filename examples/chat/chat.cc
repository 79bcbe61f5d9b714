// Chats with a model from tallow-pretrained, a line for each message.
#include <iostream>

#include "tallow/tasks.hpp"

int main(int argc, char** argv) try {
  tallow::Chat chat(tallow::Program(argc > 1 ? argv[1] : "chat.tlw"));
  for (std::string line; std::getline(std::cin, line); std::cout << '\n')
    chat.Reply(line, {}, [](std::string_view piece) { std::cout << piece << std::flush; });
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
