#include "tasks/text/json_schema.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "tasks/json.h"
#include "tasks/text/json_grammar.h"

namespace tallow::tasks {
namespace {

using Schema = OrderedJson;
using State = Grammar::State;

constexpr size_t kMostSchemaBytes = 256 << 10;
constexpr int kMostDepth = 100;
// A larger bound on a length counts as this.
constexpr double kMostRepeats = 4096;

constexpr std::string_view kFollowed[] = {"$ref",
                                          "additionalProperties",
                                          "allOf",
                                          "anyOf",
                                          "const",
                                          "enum",
                                          "exclusiveMaximum",
                                          "exclusiveMinimum",
                                          "items",
                                          "maxItems",
                                          "maxLength",
                                          "maximum",
                                          "minItems",
                                          "minLength",
                                          "minimum",
                                          "oneOf",
                                          "prefixItems",
                                          "properties",
                                          "required",
                                          "type"};
// Any other keyword is an annotation, as the standard has it.
constexpr std::string_view kRefused[] = {"$dynamicRef",
                                         "$recursiveRef",
                                         "additionalItems",
                                         "contains",
                                         "dependencies",
                                         "dependentRequired",
                                         "dependentSchemas",
                                         "if",
                                         "maxProperties",
                                         "minProperties",
                                         "multipleOf",
                                         "not",
                                         "pattern",
                                         "patternProperties",
                                         "propertyNames",
                                         "unevaluatedItems",
                                         "unevaluatedProperties",
                                         "uniqueItems"};

[[noreturn]] void Refuse(std::string_view reason) {
  throw Failure(Error::kBadCall, Text("cannot hold a reply to the JSON schema, as ", reason),
                "it is wrong, or goes beyond the keywords that docs/tasks.md lists",
                "leave that part out, and check it in the app");
}

template <typename Words>
bool IsAmong(const Words& words, std::string_view word) {
  return std::find(std::begin(words), std::end(words), word) != std::end(words);
}

// Without its annotations.
Schema Constraints(const Schema& schema) {
  Schema result = Schema::object();
  if (schema == true) return result;
  if (!schema.is_object()) Refuse("a schema is no object");
  for (const auto& [key, value] : schema.items()) {
    if (IsAmong(kRefused, key) && !(key == "uniqueItems" && value == false))
      Refuse(Text("it has the keyword '", key, "'"));
    if (IsAmong(kFollowed, key)) result[key] = value;
  }
  return result;
}

Schema Both(Schema one, const Schema& other_given) {
  const Schema other = Constraints(other_given);
  const auto closes = [](const Schema& a, const Schema& b) {
    return (a.contains("additionalProperties") && b.contains("properties")) ||
           (a.contains("items") && b.contains("prefixItems"));
  };
  if (closes(one, other) || closes(other, one)) Refuse("one part adds to what another closes");
  for (const auto& [key, value] : other.items()) {
    if (!one.contains(key) || one[key] == value) {
      one[key] = value;
    } else if (key == "required") {
      for (const Schema& name : value) one[key].push_back(name);
    } else if (key == "properties") {
      for (const auto& [name, own] : value.items()) {
        Schema& property = one[key][name];
        property = property.is_null() ? own : Schema{{"allOf", Schema::array({property, own})}};
      }
    } else {
      Refuse(Text("two parts that both apply have the keyword '", key, "'"));
    }
  }
  return one;
}

bool AllowsType(const Schema& schema, const char* type) {
  const Schema& types = Member(schema, "type");
  return types.is_null() || std::find(types.begin(), types.end(), type) != types.end();
}

int64_t Count(const Schema& schema, const char* key, double fallback) {
  const double count = MemberOr(schema, key, fallback);
  if (count > kMostRepeats && key[1] == 'i') Refuse(Text("its ", key, " is over 4,096"));
  return static_cast<int64_t>(std::clamp(count, std::min(fallback, 0.0), kMostRepeats));
}

class SchemaCompiler {
 public:
  explicit SchemaCompiler(const Schema& root) : root_(root) {}

  GrammarWalk Compile() {
    const State value = Rule(root_);
    if (value == Grammar::kDeadEnd) Refuse("no value fits it");
    // Some tokenizers begin each word with a space.
    const State start = g_.Separator("", value);
    return {std::move(g_), start};
  }

 private:
  // The schema stays where it is until the end.
  State Rule(const Schema& schema) {
    if (schema == false) return Grammar::kDeadEnd;
    const Schema* key = schema.is_null() || schema == true ? &anything_ : &schema;
    const auto [entry, is_new] = rules_.emplace(key, Grammar::kDeadEnd);
    if (!is_new) return entry->second;
    const Step step(*this);
    entry->second = g_.Declare();
    const State body = Body(Keep(Constraints(*key)));
    g_.Define(entry->second, body);
    return entry->second = body;
  }

  // Bounds the depth, and the copies that references can make.
  struct Step {
    explicit Step(SchemaCompiler& owner) : depth(owner.depth_) {
      if (++depth > kMostDepth) Refuse("it nests or refers over 100 levels deep");
    }
    ~Step() { --depth; }
    int& depth;
  };

  const Schema& Keep(Schema schema) {
    copied_bytes_ += schema.dump().size();
    if (copied_bytes_ > 32 * kMostSchemaBytes) Refuse("it is too large");
    return kept_.emplace_back(std::move(schema));
  }

  const Schema& Resolve(const Schema& schema) const {
    const Schema* found = &schema;
    for (int i = 0; i < kMostDepth && found->contains("$ref"); ++i) {
      const std::string path = found->at("$ref");
      if (path.empty() || path[0] != '#') Refuse("it refers to another document");
      found = &root_.at(Schema::json_pointer(path.substr(1)));
      if (found->size() > 1) break;
    }
    return *found;
  }

  State With(const Schema& rest, const Schema& part) {
    return rest.empty() || part == false ? Rule(part) : Rule(Keep(Both(rest, part)));
  }

  State Body(const Schema& schema) {
    const auto without = [&](const char* key) {
      Schema rest = schema;
      rest.erase(key);
      return rest;
    };
    if (schema.contains("$ref")) return With(without("$ref"), Resolve(schema));
    if (schema.contains("allOf")) {
      Schema all = without("allOf");
      if (schema["allOf"].size() == 1) return With(all, schema["allOf"].front());
      for (const Schema& part : schema["allOf"]) {
        Schema rest = Constraints(part);
        if (rest.erase("$ref") != 0) all = Both(all, Resolve(part));
        all = Keep(Both(all, rest));
      }
      return Rule(Keep(all));
    }
    State first = Grammar::kDeadEnd;
    for (const char* key : {"anyOf", "oneOf"}) {
      if (!schema.contains(key)) continue;
      if (key[0] == 'o') RequireDisjoint(schema[key]);
      const Schema rest = without(key);
      for (const Schema& part : schema[key]) first = g_.Either(first, With(rest, part));
      return first;
    }
    return schema.contains("const") || schema.contains("enum") ? Listed(schema) : Typed(schema);
  }

  static Schema ValuesOf(const Schema& schema) {
    return schema.contains("const") ? Schema::array({schema["const"]}) : Member(schema, "enum");
  }

  // By their types, their listed values, or those of a property that the first requires.
  bool AreDisjoint(const Schema& first, const Schema& second, bool looks_within) const {
    const Schema& a = Resolve(first);
    const Schema& b = Resolve(second);
    const auto shares = [&](const char* type, const char* wider) {
      return (AllowsType(a, type) || AllowsType(a, wider)) &&
             (AllowsType(b, type) || AllowsType(b, wider));
    };
    const bool shares_plain = shares("null", "") || shares("boolean", "") || shares("string", "") ||
                              shares("array", "") || shares("integer", "number");
    if (!shares_plain && !shares("object", "")) return true;
    const Schema own = ValuesOf(a);
    const Schema other = ValuesOf(b);
    if (!own.is_null() && !other.is_null())
      return std::find_first_of(own.begin(), own.end(), other.begin(), other.end()) == own.end();
    const Schema& required = Member(a, "required");
    return looks_within && !shares_plain &&
           std::any_of(required.begin(), required.end(), [&](const std::string& name) {
             return AreDisjoint(Member(Member(a, "properties"), name.c_str()),
                                Member(Member(b, "properties"), name.c_str()), false);
           });
  }

  void RequireDisjoint(const Schema& parts) const {
    if (parts.size() > 256) Refuse("a oneOf has over 256 parts");
    for (size_t i = 0; i < parts.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        if (!AreDisjoint(parts.at(i), parts.at(j), true))
          Refuse("a value could fit two parts of a oneOf, where anyOf would do");
      }
    }
  }

  State Listed(const Schema& schema) {
    if (schema.size() > (schema.contains("type") ? 2U : 1U))
      Refuse("an enum or a const has more beside it than a type");
    State first = Grammar::kDeadEnd;
    for (const Schema& value : ValuesOf(schema)) {
      if (AllowsType(schema, value.type_name()) ||
          (value.is_number_integer() && AllowsType(schema, "integer")))
        first = g_.Either(first, g_.Literal(value.dump(), Grammar::kReturn));
    }
    return first;
  }

  State Typed(const Schema& schema) {
    // Without a type, the keywords show which is meant.
    const bool is_object = !schema.contains("type") && schema.contains("properties");
    if (is_object) return Object(schema);
    State first = Grammar::kDeadEnd;
    const auto allow = [&](State state) { first = g_.Either(first, state); };
    if (AllowsType(schema, "null")) allow(g_.Literal("null", Grammar::kReturn));
    if (AllowsType(schema, "boolean")) {
      for (const char* word : {"true", "false"}) allow(g_.Literal(word, Grammar::kReturn));
    }
    if (AllowsType(schema, "number") || AllowsType(schema, "integer")) allow(Number(schema));
    if (AllowsType(schema, "string"))
      allow(g_.String(Count(schema, "minLength", 0), Count(schema, "maxLength", -1),
                      Grammar::kReturn));
    if (AllowsType(schema, "array")) allow(Array(schema));
    if (AllowsType(schema, "object")) allow(Object(schema));
    return first;
  }

  State Number(const Schema& schema) {
    const int decimals = AllowsType(schema, "number") ? 6 : 0;
    const double unit = decimals > 0 ? 1e6 : 1;
    constexpr double kMost = 999'999'999'999'999;  // doubles hold all of these
    // The least number of units that is within two lower bounds.
    const auto edge = [&](const char* closed_key, const char* open_key, double sign) {
      const double closed = sign * MemberOr(schema, closed_key, -sign * HUGE_VAL);
      const double open = sign * MemberOr(schema, open_key, -sign * HUGE_VAL);
      double units = std::clamp(std::floor(std::max(closed, open) * unit) - 1, -kMost, kMost + 1);
      while (units <= kMost && (units / unit < closed || units / unit <= open)) ++units;
      return units;
    };
    const double least = edge("minimum", "exclusiveMinimum", 1);
    const double most = -edge("maximum", "exclusiveMaximum", -1);
    const auto is_bound = [](const auto& item) {
      return item.key().find("imum") != std::string::npos;
    };
    if (decimals > 0 && std::none_of(schema.items().begin(), schema.items().end(), is_bound))
      return g_.AnyNumber(Grammar::kReturn);
    return g_.NumberWithin(static_cast<int64_t>(least), static_cast<int64_t>(most), decimals,
                           Grammar::kReturn);
  }

  State Array(const Schema& schema) {
    const Schema& prefix = Member(schema, "prefixItems");
    const int64_t least = Count(schema, "minItems", 0);
    const int64_t most = Count(schema, "maxItems", -1);
    if (most >= 0 && least > most) return Grammar::kDeadEnd;
    const State item = Rule(Member(schema, "items"));
    const State end = g_.Literal("]", Grammar::kReturn);
    State rest = end;
    if (most < 0 && item != Grammar::kDeadEnd) {
      rest = g_.Declare();
      g_.Define(rest, g_.Either(end, g_.Separator(",", g_.Call(item, rest))));
    }
    const auto listed = static_cast<int64_t>(prefix.size());
    for (int64_t i = most >= 0 ? most : std::max({least, listed, int64_t{1}}); i-- > 0;) {
      const State more = g_.Call(i < listed ? Rule(prefix.at(i)) : item, rest);
      rest =
          g_.Either(i > 0 ? g_.Separator(",", more) : more, i >= least ? end : Grammar::kDeadEnd);
    }
    return g_.Literal("[", rest);
  }

  State Object(const Schema& schema) {
    const Schema& properties = Member(schema, "properties");
    const Schema& others = Member(schema, "additionalProperties");
    const auto required = MemberOr(schema, "required", std::vector<std::string>());
    std::vector<std::pair<std::string, State>> members;
    for (const auto& [name, own] : properties.items()) members.emplace_back(name, Rule(own));
    for (const std::string& name : required) {
      const auto is_it = [&](const auto& member) { return member.first == name; };
      if (std::none_of(members.begin(), members.end(), is_it))
        members.emplace_back(name, Rule(others));
    }
    // What may follow the brace, and what may follow a member.
    State opening = g_.Literal("}", Grammar::kReturn);
    State further = opening;
    if (members.empty()) {
      further = g_.Declare();
      const State member = g_.String(0, -1, g_.Separator(":", g_.Call(Rule(others), further)));
      g_.Define(further, g_.Either(opening, g_.Separator(",", member)));
      opening = g_.Either(opening, member);
    }
    for (auto at = members.rbegin(); at != members.rend(); ++at) {
      const State member =
          g_.Literal(Schema(at->first).dump(), g_.Separator(":", g_.Call(at->second, further)));
      if (IsAmong(required, at->first)) opening = further = Grammar::kDeadEnd;
      opening = g_.Either(member, opening);
      further = g_.Either(g_.Separator(",", member), further);
    }
    return g_.Literal("{", opening);
  }

  const Schema& root_;
  const Schema anything_ = Schema::object();
  JsonGrammar g_;
  std::map<const Schema*, State> rules_;
  std::deque<Schema> kept_;
  size_t copied_bytes_ = 0;
  int depth_ = 0;
};

}  // namespace

GrammarWalk CompileJsonSchema(std::string_view schema) try {
  if (schema.size() > kMostSchemaBytes) Refuse("it has over 256 KiB");
  return SchemaCompiler(ParseJson<Schema>(schema)).Compile();
} catch (const Json::exception& exception) {
  Refuse(Text("it is malformed: ", ReasonOf(exception)));
}

}  // namespace tallow::tasks
