// Tells what cannot be speech, as a model invents words there.
#pragma once

#include "runtime/core/span.h"

namespace tallow::tasks {

// Whether it is inaudible, or as steady as hiss and hum are. Speech rises and falls with its
// syllables.
bool LacksSpeech(Span<const float> samples, size_t rate);

}  // namespace tallow::tasks
