// Changes the fields of a .tlw file in place.
#include <cmath>
#include <cstring>

#include "runtime/executor/flatbuffer.h"
#include "schema/xnnpack_graph_generated.h"
#include "test/fuzz/fuzzers.h"
#include "test/test_model.h"

namespace tallow::fuzz {
namespace {

using Table = flatbuffers::Table;

// The places of one kind of number. Each kind is as likely to be changed as any other.
struct Kind {
  size_t bytes;
  std::vector<const void*> places;
  bool is_real = false;
};

class Fields {
 public:
  template <typename T>
  void Add(const char* kind, const T* place) {
    if (place == nullptr) return;
    kinds_.try_emplace(kind, Kind{sizeof(T), {}, std::is_floating_point_v<T>})
        .first->second.places.push_back(place);
  }

  // A field that has its default value is not in the file.
  template <typename T>
  void Add(const char* kind, const void* table, flatbuffers::voffset_t field) {
    Add(kind, reinterpret_cast<const T*>(static_cast<const Table*>(table)->GetAddressOf(field)));
  }

  template <typename T>
  void AddAll(const char* kind, const flatbuffers::Vector<T>* vector) {
    if (vector != nullptr && vector->size() > 0)
      Add("length", reinterpret_cast<const uint32_t*>(vector));
    // By address alone, as a changed blob may have misaligned elements.
    for (size_t i = 0; i < View(vector).size(); ++i)
      Add(kind, reinterpret_cast<const T*>(vector->Data() + i * sizeof(T)));
  }

  void Change(Random& random) const {
    if (kinds_.empty()) return;
    const Kind& kind =
        std::next(kinds_.begin(), static_cast<ptrdiff_t>(random.Below(kinds_.size())))->second;
    void* place = const_cast<void*>(kind.places[random.Below(kind.places.size())]);
    if (random.OneIn(3)) {
      std::memmove(place, kind.places[random.Below(kind.places.size())], kind.bytes);
    } else if (kind.is_real) {
      const double choices[] = {
          NAN, INFINITY, -INFINITY, 0, 1e-300, -1e300, static_cast<double>(random.Near(1)) / 4};
      std::memcpy(place, &choices[random.Below(std::size(choices))], kind.bytes);
    } else {
      int64_t number = 0;
      std::memcpy(&number, place, kind.bytes);
      number = random.Near(number);
      std::memcpy(place, &number, kind.bytes);
    }
  }

 private:
  std::map<std::string, Kind> kinds_;
};

void ListSizes(const schema::Method& method, Fields& fields) {
  for (const schema::Size* size : *method.sizes()) {
    if (size->op() != schema::SizeOp::Constant) continue;
    const auto* words = reinterpret_cast<const uint32_t*>(size);
    // Most is learnt from these, so they count several times.
    for (const char* kind : {"size", "size 2", "size 3", "size 4"})
      fields.Add(kind, reinterpret_cast<const std::array<uint32_t, 2>*>(words + 1));
  }
  for (const schema::Input* input : *method.inputs()) {
    for (const schema::Range* range : *input->ranges()) {
      for (int i = 0; i < 4; ++i) fields.Add("range", reinterpret_cast<const int64_t*>(range) + i);
    }
  }
}

void List(const schema::Method& method, Fields& fields) {
  using namespace schema;  // NOLINT(google-build-using-namespace)
  for (const Size* size : *method.sizes()) {
    for (int i = 0; i < 3; ++i) fields.Add("formula", reinterpret_cast<const uint32_t*>(size) + i);
  }
  for (const Buffer* buffer : *method.buffers()) {
    fields.Add<uint8_t>("buffer kind", buffer, Buffer::VT_KIND);
    fields.Add<uint64_t>("location", buffer, Buffer::VT_LOCATION);
    fields.Add<uint32_t>("bytes", buffer, Buffer::VT_BYTES);
    fields.Add<uint32_t>("use", buffer, Buffer::VT_FIRST_USE);
    fields.Add<uint32_t>("use", buffer, Buffer::VT_LAST_USE);
  }
  for (const Value* value : *method.values()) {
    fields.Add<uint8_t>("type", value, Value::VT_TYPE);
    fields.Add<uint32_t>("buffer", value, Value::VT_BUFFER);
    fields.Add<uint32_t>("bytes", value, Value::VT_OFFSET);
    fields.AddAll("shape", value->shape());
  }
  for (const Instruction* instruction : *method.instructions()) {
    fields.Add<uint32_t>("target", instruction, Instruction::VT_TARGET);
    fields.AddAll("operand", instruction->inputs());
    fields.AddAll("operand", instruction->outputs());
    fields.AddAll("integer", instruction->ints());
    fields.AddAll("float", instruction->floats());
  }
  for (const Stage* stage : *method.stages()) {
    for (const auto end : {Stage::VT_SIZES_END, Stage::VT_BUFFERS_END, Stage::VT_VALUES_END,
                           Stage::VT_INSTRUCTIONS_END})
      fields.Add<uint32_t>("stage", stage, end);
    for (const Binding* binding : *stage->bindings()) {
      for (const auto field : {Binding::VT_SYMBOL, Binding::VT_VALUE, Binding::VT_DIMENSION})
        fields.Add<uint32_t>("stage", binding, field);
    }
    for (const Guard* guard : *stage->guards())
      fields.Add<uint32_t>("stage", guard, Guard::VT_CONDITION);
  }
}

void List(const schema::xnnpack::Graph& graph, Fields& fields) {
  using namespace schema::xnnpack;  // NOLINT(google-build-using-namespace)
  for (const Value* value : *graph.values()) {
    fields.Add<uint8_t>("type", value, Value::VT_TYPE);
    fields.Add<uint32_t>("constant", value, Value::VT_CONSTANT);
    fields.AddAll("shape", value->shape());
  }
  for (const Constant* constant : *graph.constants()) {
    for (int i = 0; i < 2; ++i)
      fields.Add("place", reinterpret_cast<const uint64_t*>(constant) + i);
  }
  for (const Node* node : *graph.nodes()) {
    fields.Add<std::underlying_type_t<Op>>("operator", node, Node::VT_OP);
    fields.Add<uint32_t>("operand", node, Node::VT_OUTPUT);
    fields.AddAll("operand", node->inputs());
    fields.AddAll("integer", node->ints());
    fields.AddAll("float", node->floats());
  }
}

void ChangeBytes(Bytes part) {
  if (!part.empty()) LLVMFuzzerMutate(const_cast<uint8_t*>(part.data()), part.size(), part.size());
}

void Mutate(File& file, bool of_blobs, Random& random) {
  Diagnostic diagnostic;
  ProgramFile opened;
  if (!opened.Open(file, Heap(), diagnostic).ok() || (!of_blobs && random.OneIn(50))) {
    ChangeBytes(file);
  } else if (!of_blobs && random.OneIn(8)) {
    ChangeBytes(opened.container().sections[random.Below(2) * random.Below(schema::kSectionCount)]);
  } else {
    Fields fields;
    for (uint32_t id = 0; id < opened.body_count(); ++id) {
      const schema::Method* method = opened.body(id).code;
      if (const uint32_t bases = opened.root().methods()->size(); id >= bases && !of_blobs) {
        for (const auto field : {schema::Body::VT_METHOD, schema::Body::VT_CPU_FEATURES})
          fields.Add<uint32_t>("body", opened.root().bodies()->Get(id - bases), field);
      }
      ListSizes(*method, fields);
      if (!of_blobs) List(*method, fields);
    }
    std::vector<Bytes> blobs;
    for (const schema::Blob* blob : *opened.root().blobs()) {
      const auto* graph =
          VerifiedRoot<schema::xnnpack::Graph>(blobs.emplace_back(View(blob->data())));
      if (graph != nullptr && of_blobs) List(*graph, fields);
    }
    if (of_blobs && !blobs.empty() && random.OneIn(10))
      ChangeBytes(blobs[random.Below(blobs.size())]);
    for (size_t changes = 1 + random.Below(2) * random.Below(3); changes > 0; --changes)
      fields.Change(random);
  }
  if (file.size() >= sizeof(schema::Header)) test::Reseal(file);
}

}  // namespace

void MutateProgram(File& file, Random& random) { Mutate(file, false, random); }
void MutateBlobs(File& file, Random& random) { Mutate(file, true, random); }

}  // namespace tallow::fuzz
