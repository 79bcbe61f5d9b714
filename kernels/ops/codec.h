// An instruction holds a list of integers and a list of floats. An operator's attributes are a
// struct, whose Fields method names its members in the order of those lists. That one method serves
// to decode them, to encode them and to count them, and files rely on its order for good.
//
// A member that may depend on the inputs' shapes has the type Int, which is symbolic in the
// compiler.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "runtime/executor/operator.h"

namespace tallow::ops {

// As a field, it takes all the integers that are left.
template <typename T, int kCapacity>
struct FixedList {
  constexpr int size() const { return count; }
  constexpr T& operator[](int index) { return items[index]; }
  constexpr const T& operator[](int index) const { return items[index]; }
  constexpr const T* begin() const { return items; }
  constexpr const T* end() const { return items + count; }
  constexpr T& Append(const T& item = T()) { return items[count++] = item; }

  T items[kCapacity] = {};
  int count = 0;
};

// As a field, it has an item for each spatial dimension of input 0, of which there are 2 or 3.
template <typename T>
struct SpatialList : FixedList<T, 3> {};

struct AnyCodec;
template <typename T, typename = void>
inline constexpr bool kHasFields = false;
template <typename T>
inline constexpr bool
    kHasFields<T, decltype(std::declval<T&>().Fields(std::declval<AnyCodec&>()))> = true;

// Walks the fields. An optional one comes last in its list.
template <typename Self>
class Codec {
 public:
  constexpr bool Has(Trait trait) const { return (traits_ & trait) != 0; }

  template <typename... Fields>
  constexpr void operator()(Fields&... fields) {
    (Visit(fields), ...);
  }

 private:
  friend Self;
  constexpr explicit Codec(Traits traits) : traits_(traits) {}

  constexpr Self& self() { return static_cast<Self&>(*this); }

  template <typename T>
  constexpr void Visit(T& field) {
    if constexpr (kHasFields<T>) {
      field.Fields(self());
    } else if constexpr (std::is_same_v<T, double>) {
      self().Real(field);
    } else {
      self().Integer(field);
    }
  }

  template <typename T>
  constexpr void Visit(std::optional<T>& field) {
    if (!self().HasMore(std::is_same_v<T, double>, field.has_value())) return;
    T value = field.value_or(T());
    Visit(value);
    field = std::optional<T>(value);
  }

  template <typename T, int kCapacity>
  constexpr void Visit(FixedList<T, kCapacity>& list) {
    int i = 0;
    for (; i < kCapacity && self().HasMore(false, i < list.count); ++i) Visit(list[i]);
    list.count = i;
  }

  template <typename T>
  constexpr void Visit(SpatialList<T>& list) {
    list.count = self().SpatialRank(list.count);
    for (int i = 0; i < list.count; ++i) Visit(list[i]);
  }

  Traits traits_;
};

constexpr int64_t ConstantPart(int64_t integer) { return integer; }

// The source is a KernelContext or the compiler's node. A number that it lacks leaves the field as
// it is.
template <typename Source>
class Decoder : public Codec<Decoder<Source>> {
 public:
  Decoder(const Source& source, size_t first_int, size_t first_float)
      : Codec<Decoder>(source.op->traits),
        source_(source),
        ints_(first_int),
        floats_(first_float) {}

  // Whether it has read all numbers and no more, and each fitted its field.
  bool IsExact() const {
    return fits_ && ints_ == source_.int_count() && floats_ == source_.floats.size();
  }

  template <typename T>
  void Integer(T& field) {
    if (ints_++ >= source_.int_count()) return;
    const auto& number = source_.integer(ints_ - 1);
    if constexpr (std::is_same_v<T, bool>) {
      field = ConstantPart(number) != 0;
    } else if constexpr (std::is_same_v<T, int>) {
      // Saturated, so that what is out of range stays so.
      field = static_cast<int>(std::clamp<int64_t>(ConstantPart(number), INT32_MIN, INT32_MAX));
      fits_ &= field == ConstantPart(number);
    } else {
      field = number;
    }
  }
  void Real(double& field) {
    if (floats_++ < source_.floats.size()) field = source_.floats[floats_ - 1];
  }
  bool HasMore(bool is_real, bool /*has*/) const {
    return is_real ? floats_ < source_.floats.size() : ints_ < source_.int_count();
  }
  int SpatialRank(int /*has*/) const { return std::clamp(source_.input(0).rank() - 2, 0, 3); }

 private:
  const Source& source_;
  size_t ints_;
  size_t floats_;
  bool fits_ = true;
};

// Appends to the sink's vectors `ints` and `floats`.
template <typename Sink>
class Encoder : public Codec<Encoder<Sink>> {
 public:
  Encoder(const Operator& op, Sink& sink) : Codec<Encoder>(op.traits), sink_(sink) {}

  template <typename T>
  void Integer(const T& field) {
    sink_.ints.emplace_back(field);
  }
  void Real(double field) { sink_.floats.push_back(field); }
  bool HasMore(bool /*is_real*/, bool has) const { return has; }
  int SpatialRank(int has) const { return has; }

 private:
  Sink& sink_;
};

// Counts the fewest numbers that some attributes have, or the most.
struct Counter : Codec<Counter> {
  template <typename Attrs>
  static constexpr Counter Of(Traits traits, bool most) {
    Counter counter(traits, most);
    Attrs().Fields(counter);
    return counter;
  }

  constexpr Counter(Traits traits, bool most) : Codec(traits), most(most) {}

  template <typename T>
  constexpr void Integer(const T& /*field*/) {
    ++ints;
  }
  constexpr void Real(double /*field*/) { ++floats; }
  constexpr bool HasMore(bool /*is_real*/, bool /*has*/) const { return most; }
  constexpr int SpatialRank(int /*has*/) const { return most ? 3 : 2; }

  bool most;
  uint8_t ints = 0;
  uint8_t floats = 0;
};

// A shape function must ask this where the signature allows more than one count, or where an `int`
// has no narrower range to check.
template <typename Attrs>
bool DecodeExactly(const KernelContext& call, Attrs* attrs) {
  Decoder<KernelContext> decoder(call, 0, 0);
  attrs->Fields(decoder);
  return decoder.IsExact();
}

// The struct may also be a part with which the operator's attributes begin.
template <typename Attrs, typename Source>
Attrs Decode(const Source& source) {
  Attrs attrs;
  Decoder<Source> decoder(source, 0, 0);
  attrs.Fields(decoder);
  return attrs;
}

template <template <typename> class Attrs, typename Source>
auto Decode(const Source& source) {
  return Decode<Attrs<std::decay_t<decltype(source.integer(0))>>>(source);
}

// These are for operators whose attributes are a list of records, each of one length.
template <typename Record>
inline constexpr Counter kRecordLength = Counter::Of<Record>(0, false);

template <typename Record, typename Source>
int CountRecords(const Source& source) {
  return static_cast<int>(source.int_count() / kRecordLength<Record>.ints);
}

template <typename Record>
bool HasWholeRecords(const KernelContext& call) {
  const size_t count = CountRecords<Record>(call);
  return call.int_count() == count * kRecordLength<Record>.ints &&
         call.floats.size() == count * kRecordLength<Record>.floats;
}

template <typename Record, typename Source>
Record DecodeRecord(const Source& source, size_t index) {
  Record record;
  Decoder<Source> decoder(source, index * kRecordLength<Record>.ints,
                          index * kRecordLength<Record>.floats);
  record.Fields(decoder);
  return record;
}

struct NoAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& /*c*/) {}
};

struct Operands {
  Arity inputs;
  Arity outputs = 1;
  Arity records = 1;
};

// An operator whose signature follows from its attributes.
template <typename Attrs>
constexpr Operator Define(const char* name, TypeSet types, Operands operands, KernelFunction check,
                          KernelFunction run, Traits traits = 0, CostFunction cost = nullptr) {
  const Counter least = Counter::Of<Attrs>(traits, false);
  const Counter most = Counter::Of<Attrs>(traits, operands.records.max == 1);
  const auto times = [&](int fewest, int all) {
    return Arity(static_cast<uint8_t>(fewest * operands.records.min),
                 static_cast<uint8_t>(all * operands.records.max));
  };
  const Signature signature = {operands.inputs, times(least.ints, most.ints),
                               times(least.floats, most.floats), operands.outputs};
  return {name, types, signature, check, run, traits, kIsFirmware ? nullptr : cost};
}

}  // namespace tallow::ops
