#pragma once

#include "tasks/text/jinja/value.h"

namespace tallow::tasks::jinja {

// Each kind's comment gives its parts.
struct Node {
  enum Kind : uint8_t {
    kLiteral,
    kName,
    kList,
    kTuple,
    kDict,     // each key, and then its value
    kUnary,    // the operand of `text`
    kBinary,   // both operands of `text`
    kChoice,   // the condition, and the value for true and for false
    kItem,     // the value and the key
    kSlice,    // the value, start, stop and step
    kCall,     // of the function `text`: its arguments
    kMethod,   // the value, and then the arguments
    kFilter,   // likewise
    kTest,     // likewise
    kKeyword,  // the argument called `text`
    kCapture,  // a block, whose text is the value
    kBlock,    // statements
    kPrint,    // the value
    kIf,       // as kChoice
    kFor,      // the target, what it goes through, the filter, the body, and the block for none
    kSet,      // the target and the value
    kMacro,    // the body, and then a kKeyword with the default of each parameter
    kBreak,
    kContinue,
  };

  Kind kind;
  std::string text = {};
  std::vector<Node> parts = {};
  Value value = {};
  int depth = 0;
};

// Gives a kBlock.
Node Parse(std::string_view source);

}  // namespace tallow::tasks::jinja
