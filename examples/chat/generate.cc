// Continues a prompt of token numbers with a model from export_model.py, always taking the
// likeliest token.
//
//   echo 504 3575 282 4649 314 | generate chat.tlw 20
#include <algorithm>
#include <iostream>
#include <iterator>
#include <numeric>

#include "tallow/tallow.hpp"

namespace {

// Runs the tokens, which follow `held` others, and gives the next.
int64_t Feed(tallow::Executor& executor, const char* method, const std::vector<int64_t>& tokens,
             int64_t held) {
  const auto count = static_cast<int64_t>(tokens.size());
  const tallow::Tensor ids({1, count}, tallow::Type::kInt64);
  const tallow::Tensor positions({count}, tallow::Type::kInt64);
  std::copy(tokens.begin(), tokens.end(), ids.data<int64_t>());
  std::iota(positions.data<int64_t>(), positions.data<int64_t>() + count, held);
  const tallow::Tensor logits = executor.Run(method, {ids, positions})[0];
  const float* first = logits.data<float>();
  return std::max_element(first, first + logits.size()) - first;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: generate MODEL.tlw COUNT < token numbers\n";
    return 2;
  }
  tallow::Executor executor((tallow::Program(argv[1])));
  std::vector<int64_t> tokens(std::istream_iterator<int64_t>(std::cin), {});
  int64_t held = 0;
  for (int left = std::stoi(argv[2]); left > 0; --left) {
    const int64_t next = Feed(executor, held == 0 ? "prefill" : "decode", tokens, held);
    held += static_cast<int64_t>(tokens.size());
    tokens = {next};
    std::cout << next << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
