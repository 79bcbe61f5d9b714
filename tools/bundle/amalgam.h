// Joins the runtime's sources, which are embedded in this program, into one text.
#pragma once

#include <string>
#include <vector>

#include "runtime/executor/operator.h"

namespace tallow::bundle {

// The name in C++ of one of Tallow's own operators, such as kAdd.
std::string IdentifierOf(const Operator& op);

// These headers, the operators, and all that they need. A header brings the source of the same
// name, and the mention of an operator brings the source that defines it. All but the bare kernels
// lies within an unnamed namespace, so that the compiler drops what is not used.
std::string Amalgamate(const std::vector<std::string>& headers,
                       const std::vector<const Operator*>& operators);

// The definitions that must come before the bare kernels.
std::string BareNamespace();

// A rough guess, for a Cortex-M4 at -Os.
int64_t PortableCodeBytes(const std::vector<const Operator*>& operators);

// Of the libraries within that text.
std::string Licenses();

}  // namespace tallow::bundle
