// The numbers in the cases are those of the fields in onnx.proto.
#include "compiler/frontends/onnx/model.h"

#include <cstring>

#include "compiler/frontends/method_builder.h"
#include "compiler/ir/limits.h"
#include "protozero/pbf_reader.hpp"

namespace tallow::compiler::onnx {
namespace {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

class Parser {
 public:
  void Parse(pbf_reader reader, ModelProto& model) {
    while (reader.next()) {
      switch (reader.tag()) {
        case 7:
          if (!model.graph) model.graph = std::make_unique<GraphProto>();
          Parse(Message(reader), *model.graph);
          break;
        case 8:
          Parse(Message(reader), model.opsets);
          break;
        case 14:
          Parse(Message(reader), model.metadata);
          break;
        case 25:
          Parse(Message(reader), model.functions.emplace_back());
          break;
        default:
          reader.skip();
      }
    }
  }

 private:
  static void Expect(const pbf_reader& reader, Wire type) {
    if (reader.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  }

  Name String(pbf_reader& reader) {
    kRecords.Check(++records_);
    Expect(reader, Wire::length_delimited);
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
  }

  Name Domain(pbf_reader& reader) {
    const Name domain = String(reader);
    return domain == "ai.onnx" ? Name() : domain;
  }

  pbf_reader Message(pbf_reader& reader) {
    const Name bytes = String(reader);
    return {bytes.data(), bytes.size()};
  }

  static int64_t Integer(pbf_reader& reader) {
    Expect(reader, Wire::varint);
    return reader.get_int64();
  }

  // A repeated number may be packed or not.
  static void Append(pbf_reader& reader, std::vector<int64_t>& numbers) {
    if (reader.wire_type() != Wire::length_delimited) return numbers.push_back(Integer(reader));
    for (const int64_t number : reader.get_packed_int64()) numbers.push_back(number);
  }

  void Append(pbf_reader& reader, std::string& bytes) {
    const auto append = [&](auto number) {
      bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
    };
    if (reader.wire_type() == Wire::fixed32) return append(reader.get_fixed32());
    if (reader.wire_type() == Wire::fixed64) return append(reader.get_fixed64());
    bytes += String(reader);
  }

  void AppendFloats(pbf_reader& reader, std::vector<double>& numbers) {
    std::string bytes;
    Append(reader, bytes);
    for (size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float)) {
      float number = 0;
      std::memcpy(&number, &bytes[at], sizeof(number));
      numbers.push_back(number);
    }
  }

  void Parse(pbf_reader reader, Opsets& opsets) {
    Name domain;
    int64_t version = 0;
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          domain = Domain(reader);
          break;
        case 2:
          version = Integer(reader);
          break;
        default:
          reader.skip();
      }
    }
    opsets[domain] = version;
  }

  void Parse(pbf_reader reader, std::map<Name, Name>& entries) {
    Name key;
    Name value;
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          key = String(reader);
          break;
        case 2:
          value = String(reader);
          break;
        default:
          reader.skip();
      }
    }
    entries[key] = value;
  }

  void Parse(pbf_reader reader, TensorProto& tensor) {
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          Append(reader, tensor.dims);
          break;
        case 2:
          tensor.type = Integer(reader);
          break;
        case 4:
        case 10:
          Append(reader, tensor.fixed);
          break;
        case 5:
        case 7:
          Append(reader, tensor.integers);
          break;
        case 8:
          tensor.name = String(reader);
          break;
        case 9:
          tensor.raw = String(reader);
          break;
        case 13:
          Parse(Message(reader), tensor.external);
          break;
        case 14:
          tensor.is_external = Integer(reader) == 1;
          break;
        default:
          reader.skip();
      }
    }
  }

  void ParseSparse(pbf_reader reader, TensorProto& tensor) {
    tensor.indices = std::make_shared<TensorProto>();
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          Parse(Message(reader), tensor);
          break;
        case 2:
          Parse(Message(reader), *tensor.indices);
          break;
        case 3:
          Append(reader, tensor.dense_dims);
          break;
        default:
          reader.skip();
      }
    }
  }

  void Parse(pbf_reader reader, AttributeProto& attribute) {
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          attribute.name = String(reader);
          break;
        case 2:
          Expect(reader, Wire::fixed32);
          attribute.real = reader.get_float();
          break;
        case 3:
          attribute.integer = Integer(reader);
          break;
        case 4:
          attribute.text = String(reader);
          break;
        case 5:
          Parse(Message(reader), *(attribute.tensor = std::make_shared<TensorProto>()));
          break;
        case 6:
          Parse(Message(reader), *(attribute.graph = std::make_shared<GraphProto>()));
          break;
        case 7:
          AppendFloats(reader, attribute.reals);
          break;
        case 8:
          Append(reader, attribute.integers);
          break;
        case 9:
          attribute.texts.push_back(String(reader));
          break;
        case 21:
          attribute.reference = String(reader);
          break;
        case 22:
          ParseSparse(Message(reader), *(attribute.tensor = std::make_shared<TensorProto>()));
          break;
        default:
          reader.skip();
      }
    }
  }

  void Parse(pbf_reader reader, NodeProto& node) {
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          node.inputs.push_back(String(reader));
          break;
        case 2:
          node.outputs.push_back(String(reader));
          break;
        case 3:
          node.name = String(reader);
          break;
        case 4:
          node.op_type = String(reader);
          break;
        case 5:
          Parse(Message(reader), node.attributes.emplace_back());
          break;
        case 7:
          node.domain = Domain(reader);
          break;
        case 8:
          node.overload = String(reader);
          break;
        default:
          reader.skip();
      }
    }
    kOperands.Check(std::max({node.inputs.size(), node.outputs.size(), node.attributes.size()}));
  }

  void Parse(pbf_reader reader, ValueInfoProto::Dimension& dimension) {
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          dimension.size = Integer(reader);
          break;
        case 2:
          dimension.name = String(reader);
          break;
        default:
          reader.skip();
      }
    }
  }

  void ParseTensorType(pbf_reader reader, ValueInfoProto& info) {
    while (reader.next()) {
      if (reader.tag() == 1) {
        info.type = Integer(reader);
      } else if (reader.tag() == 2) {
        auto& dimensions = info.shape.emplace();
        for (pbf_reader shape = Message(reader); shape.next(1);)
          Parse(Message(shape), dimensions.emplace_back());
      } else {
        reader.skip();
      }
    }
  }

  void Parse(pbf_reader reader, ValueInfoProto& info) {
    while (reader.next()) {
      if (reader.tag() == 1) {
        info.name = String(reader);
      } else if (reader.tag() == 2) {
        pbf_reader type = Message(reader);
        const bool is_empty = !type;
        info.is_tensor = type.next(1);
        if (info.is_tensor) ParseTensorType(Message(type), info);
        info.is_tensor |= is_empty;
      } else {
        reader.skip();
      }
    }
  }

  void Parse(pbf_reader reader, GraphProto& graph) {
    kGraphDepth.Check(++depth_);
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          Parse(Message(reader), graph.nodes.emplace_back());
          break;
        case 5:
          Parse(Message(reader), graph.initializers.emplace_back());
          break;
        case 11:
          Parse(Message(reader), graph.inputs.emplace_back());
          break;
        case 12:
          Parse(Message(reader), graph.outputs.emplace_back());
          break;
        case 15:
          ParseSparse(Message(reader), graph.initializers.emplace_back());
          break;
        default:
          reader.skip();
      }
    }
    --depth_;
  }

  void Parse(pbf_reader reader, FunctionProto& function) {
    while (reader.next()) {
      switch (reader.tag()) {
        case 1:
          function.name = String(reader);
          break;
        case 4:
          function.body.inputs.emplace_back().name = String(reader);
          break;
        case 5:
          function.body.outputs.emplace_back().name = String(reader);
          break;
        case 7:
          Parse(Message(reader), function.body.nodes.emplace_back());
          break;
        case 9:
          Parse(Message(reader), function.opsets);
          break;
        case 10:
          function.domain = Domain(reader);
          break;
        case 11:
          Parse(Message(reader), function.defaults.emplace_back());
          break;
        case 13:
          function.overload = String(reader);
          break;
        default:
          reader.skip();
      }
    }
  }

  uint64_t records_ = 0;
  uint64_t depth_ = 0;
};

}  // namespace

ModelProto ParseModel(Bytes file, const std::string& path) {
  ModelProto model;
  try {
    Parser().Parse(pbf_reader(reinterpret_cast<const char*>(file.data()), file.size()), model);
  } catch (const protozero::end_of_buffer_exception&) {
    RefuseDamaged(path, "a field goes on past its end");
  } catch (const protozero::exception&) {
    RefuseDamaged(path, "it is not valid protobuf");
  }
  if (!model.graph) RefuseDamaged(path, "it has no graph");
  if (model.opsets.empty())
    RefuseDamaged(path, "it lacks the list of opsets, which follows the graph");
  return model;
}

}  // namespace tallow::compiler::onnx
