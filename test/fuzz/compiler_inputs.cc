// The compiler's parsers. Any exception is a refusal, as the C ABI makes an error of it.
#include "api/targets.h"
#include "compiler/compile.h"
#include "compiler/formats/npy.h"
#include "compiler/frontends/pt2/formula_parser.h"
#include "runtime/platform/packed_file.h"
#include "test/fuzz/fuzzers.h"
#include "test/test_model.h"

namespace tallow::fuzz {
namespace {

template <typename Function>
void Attempt(const Function& function) {
  try {
    function();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

void CompileModel(Bytes file) {
  using compiler::Precision;

  constexpr Precision kPrecisions[] = {Precision::kFull, Precision::kFull, Precision::kInt4,
                                       Precision::kInt8Dynamic, Precision::kFloat16};
  const uint64_t choice = QuickChecksum(file);
  compiler::Options options;

  options.quantization.precision = kPrecisions[choice % std::size(kPrecisions)];
  const Targets targets("xnnpack", {{"prefer", choice % 2 == 0 ? "fastest" : "xnnpack"}},
                        options.quantization.precision, {});
  options.targets = targets.all();
  Attempt([&] { compiler::Compile({{PathOf(file), ""}}, options, "/dev/null"); });
}

void ParseSize(Bytes text) {
  Attempt([&] {
    const compiler::Number number =
        compiler::ParseFormula({text.begin(), text.end()}, [](const std::string& name) {
          const compiler::Interval bounds[] = {{0, 64}, {2, compiler::kUnbounded}, {}};
          return compiler::Number{compiler::SymInt::Of({name, bounds[name.size() % 3], 4}),
                                  name.size() == 5};
        });
    std::vector<std::string> names;
    number.value.CollectSymbols(&names);
    static_cast<void>(number.value.bounds());
    static_cast<void>(number.value.hint());
  });
}

void ReadArrays(Bytes file) {
  Attempt([&] {
    compiler::NumpyFile arrays(PathOf(file));
    for (const std::string& name : arrays.names()) Attempt([&] { arrays.Read(name); });
  });
}

}  // namespace tallow::fuzz
