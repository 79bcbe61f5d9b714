#include "compiler/frontends/tflite/call.h"

namespace tallow::compiler::tflite {

void Call::LowerWith(Lower lower) {
  const Results results = lower(*this);
  for (size_t i = 0; i < std::min(results.size(), output_count()); ++i)
    Define(i, {importer_.tensors()
                   .Stored(result_tensor(i), region().WithShortSizes(results[i]))
                   .value()});
}

Bytes Call::custom_options() const {
  return op_.custom_offset() > 1 ? importer_.tensors().Part(op_.custom_offset(), op_.custom_size())
                                 : BytesIn(op_.custom_options());
}

List<Expr> Call::inputs() const {
  List<Expr> all;
  for (size_t i = 0; i < input_count(); ++i) all.push_back(input(i));
  return all;
}

Expr Call::Real(size_t index, Expr stored) const {
  return importer_.tensors().Real(scope_.graph, tensor(index), stored);
}

List<int> Call::axes(size_t index, int rank) const {
  List<int> all;
  for (const SymInt& axis : sizes(index)) all.push_back(WrapAxis(FixedValue(axis), rank));
  return all;
}

void Call::Update(size_t index, Expr x) const {
  importer_.Write(scope_, At(op_.inputs(), index),
                  {importer_.tensors().Stored(tensor(index), x).value()});
}

}  // namespace tallow::compiler::tflite
