#include "api/report/memory.h"

#include <map>
#include <numeric>
#include <string_view>

#include "kernels/portable/fused_layers.h"
#include "kernels/portable/quantization.h"
#include "runtime/executor/flatbuffer.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::report {
namespace {

Sizes Evaluate(const schema::Method& method, Sizes sizes) {
  for (uint32_t i = 0; i < sizes.size(); ++i) {
    const schema::Size& size = *method.sizes()->Get(i);
    if (size.op() == schema::SizeOp::Constant) sizes[i] = ConstantOf(size);
    if (size.op() <= schema::SizeOp::Symbol) continue;
    const std::optional<int64_t> left = sizes[size.left()];
    const std::optional<int64_t> right = sizes[size.right()];
    if (int64_t result = 0; left && right && ApplySizeOp(size.op(), *left, *right, &result))
      sizes[i] = result;
  }
  for (std::optional<int64_t>& size : sizes) {
    if (size && static_cast<uint64_t>(*size) > kMaxTensorBytes) size.reset();
  }
  return sizes;
}

int WinogradTile(const Operator& op, const schema::Method& method,
                 const schema::Instruction& instruction, const Sizes& sizes) {
  Tensor input;
  input.shape.rank =
      static_cast<int>(method.values()->Get(instruction.inputs()->Get(0))->shape()->size());
  std::vector<int64_t> numbers;
  for (const uint32_t id : View(instruction.ints())) numbers.push_back(sizes[id].value_or(0));
  std::vector<uint32_t> ids(numbers.size() + 1);
  std::iota(ids.begin(), ids.end(), 0);
  Frame frame = {&input, numbers.data()};
  const KernelContext call = {&frame, {ids.data(), 1}, {}, {ids.data(), numbers.size()}, {}, &op};
  return op.Has(kIsLayer) ? ops::Decode<ops::LayerAttrs>(call).winograd_tile
                          : ops::Decode<ops::QuantizedLayerAttrs>(call).winograd_tile;
}

}  // namespace

Sizes FixedSizes(const schema::Method& method) {
  return Evaluate(method, Sizes(method.sizes()->size()));
}

Sizes ExampleSizes(const schema::Method& method) {
  Sizes symbols(method.sizes()->size());
  for (const schema::Binding* binding : *method.stages()->Get(0)->bindings()) {
    if (binding->dimension() == -1) continue;
    const schema::Input& input = *method.inputs()->Get(binding->value());
    symbols[binding->symbol()] = input.ranges()->Get(binding->dimension())->example();
  }
  return Evaluate(method, std::move(symbols));
}

Sizes LiveBytes(const schema::Method& method, const Sizes& sizes) {
  struct Change {
    uint64_t bytes = 0;
    int64_t unknown = 0;
  };
  std::vector<Change> changes(method.instructions()->size() + size_t{2});
  for (const schema::Buffer* buffer : *method.buffers()) {
    if (buffer->kind() != schema::BufferKind::Arena) continue;
    const std::optional<int64_t> bytes = sizes[buffer->bytes()];
    Change& first = changes[buffer->first_use()];
    Change& after = changes[buffer->last_use() + size_t{1}];
    first.bytes += bytes.value_or(0);
    after.bytes -= bytes.value_or(0);
    first.unknown += bytes ? 0 : 1;
    after.unknown -= bytes ? 0 : 1;
  }
  Sizes live(method.instructions()->size());
  Change sum;
  for (size_t i = 0; i < live.size(); ++i) {
    sum.bytes += changes[i].bytes;
    sum.unknown += changes[i].unknown;
    if (sum.unknown == 0 && sum.bytes <= INT64_MAX) live[i] = sum.bytes;
  }
  return live;
}

WinogradUse FindWinogradUse(const schema::Program& program,
                            const std::vector<const schema::Method*>& bodies) {
  WinogradUse use;
  std::map<std::pair<uint64_t, int64_t>, uint64_t> packed;  // by place and tile
  for (const schema::Method* method : bodies) {
    const Sizes sizes = FixedSizes(*method);
    for (const schema::Instruction* instruction : *method->instructions()) {
      if (instruction->kind() != schema::InstructionKind::Kernel) continue;
      const std::string_view name = program.operators()->Get(instruction->target())->string_view();
      const bool is_integer = name == ops::kQuantizedConvolution.name;
      if (!is_integer && name != ops::kFusedConvolution.name) continue;
      const Span<const uint32_t> inputs = View(instruction->inputs());
      if (inputs.size() < 2) continue;
      const Operator& op = is_integer ? ops::kQuantizedConvolution : ops::kFusedConvolution;
      const int64_t tile = WinogradTile(op, *method, *instruction, sizes);
      if (tile != 2 && tile != 4) continue;
      ++use.layers;
      const schema::Value& value = *method->values()->Get(inputs[1]);
      const schema::Buffer& weight = *method->buffers()->Get(value.buffer());
      const int64_t kernels =
          sizes[weight.bytes()].value_or(0) / 9 / ElementBytes(static_cast<DType>(value.type()));
      int64_t tiles = 1;
      const auto* shape =
          method->values()
              ->Get(instruction->outputs()->size() > 0 ? instruction->outputs()->Get(0) : inputs[0])
              ->shape();
      for (uint32_t i = 0; i + 1 < shape->size(); ++i) {
        const int64_t size = std::min<int64_t>(sizes[shape->Get(i)].value_or(1 << 10), 1 << 10);
        tiles = std::min<int64_t>(tiles * (i == 0 ? size : (size + tile - 1) / tile), 1 << 20);
      }
      if (!ops::StoresWinogradPoints(tiles, kernels)) continue;
      // Int8 weights are transformed into int16.
      packed[{weight.location(), tile}] =
          kernels *
          (is_integer ? 2 * ops::WinogradPoints(tile) - 9 : 4 * (ops::WinogradPoints(tile) - 9));
    }
  }
  for (const auto& [key, bytes] : packed) use.extra_bytes += bytes;
  return use;
}

}  // namespace tallow::report
