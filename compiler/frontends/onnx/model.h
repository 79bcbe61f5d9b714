// The parts of an ONNX file that Tallow reads, as plain data. Text and bytes point into the file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/core/span.h"

namespace tallow::compiler::onnx {

using Name = std::string_view;

// TensorProto.DataType
enum TypeCode : uint8_t {
  kUndefined = 0,
  kFloat = 1,
  kUInt8 = 2,
  kInt8 = 3,
  kUInt16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kBFloat16 = 16,
  kUInt4 = 21,
  kInt4 = 22,
};

struct TensorProto {
  Name name;
  int64_t type = kUndefined;
  std::vector<int64_t> dims;
  // The elements are in one of these.
  std::optional<Name> raw;
  std::string fixed;  // floats or doubles
  std::vector<int64_t> integers;
  std::map<Name, Name> external;
  bool is_external = false;
  // If it is sparse, the elements above are only those at these indices.
  std::shared_ptr<TensorProto> indices;
  std::vector<int64_t> dense_dims;
};

struct GraphProto;

struct AttributeProto {
  Name name;
  Name reference;  // to an attribute of the function around it
  double real = 0;
  int64_t integer = 0;
  Name text;
  std::vector<double> reals;
  std::vector<int64_t> integers;
  std::vector<Name> texts;
  std::shared_ptr<TensorProto> tensor;
  std::shared_ptr<GraphProto> graph;
};

struct NodeProto {
  Name name;
  Name op_type;
  Name domain;  // empty for ONNX's own
  Name overload;
  std::vector<Name> inputs;  // an empty name stands for one that is left out
  std::vector<Name> outputs;
  std::vector<AttributeProto> attributes;
};

struct ValueInfoProto {
  struct Dimension {
    int64_t size = -1;
    Name name;
  };

  Name name;
  bool is_tensor = true;
  int64_t type = kUndefined;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

// By domain.
using Opsets = std::map<Name, int64_t>;

struct FunctionProto {
  Name name;
  Name domain;
  Name overload;
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  std::unique_ptr<GraphProto> graph;
  Opsets opsets;
  std::vector<FunctionProto> functions;
  std::map<Name, Name> metadata;
};

// Throws a Failure that names the path.
ModelProto ParseModel(Bytes file, const std::string& path);

}  // namespace tallow::compiler::onnx
