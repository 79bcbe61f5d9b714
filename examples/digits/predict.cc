// Reads an 8x8 image as 64 numbers, and says which digit it shows.
#include <algorithm>
#include <chrono>
#include <iostream>

#include "tallow/tallow.hpp"

int main(int argc, char** argv) try {
  tallow::Executor executor(tallow::Program(argc > 1 ? argv[1] : "digits.tlw"));
  const tallow::Tensor image({1, 1, 8, 8});
  for (size_t i = 0; i < image.size(); ++i) std::cin >> image.data<float>()[i];
  if (!std::cin) throw std::runtime_error("expected 64 numbers on the standard input");

  const auto start = std::chrono::steady_clock::now();
  const tallow::Tensor chances = executor({image})[0];
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  const float* first = chances.data<float>();
  const float* best = std::max_element(first, first + chances.size());
  std::cout << "digit " << best - first << ", " << *best * 100 << "% sure, in " << time.count()
            << " ms\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
