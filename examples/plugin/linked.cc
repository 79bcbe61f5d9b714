// Compiles model.pt2 and runs it on [0, 1, 2, 3], with the plugin linked in.
#include <iostream>
#include <numeric>

#include "tallow/compiler.h"
#include "tallow/plugin.h"
#include "tallow/tallow.hpp"

int main() try {
  const tallow_plugin* plugin = tallow_plugin_entry();
  const char* request =
      R"({"sources": [{"path": "model.pt2"}], "output": "model.tlw", "delegate": "waves,xnnpack"})";
  char* reply = nullptr;
  const int32_t status = tallow_compile(request, &plugin, 1, &reply);
  const std::unique_ptr<char, void (*)(char*)> owner(reply, tallow_reply_free);
  if (status != 0) throw std::runtime_error(reply != nullptr ? reply : "out of memory");

  const tallow::Tensor x({4});
  std::iota(x.data<float>(), x.data<float>() + x.size(), 0);
  const tallow::Tensor y = tallow::Executor(tallow::Program("model.tlw", {plugin}))({x})[0];
  for (size_t i = 0; i < y.size(); ++i) std::cout << y.data<float>()[i] << '\n';
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
