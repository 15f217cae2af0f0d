// Giving way to a device under strain.
#pragma once

#include "json.h"

namespace tickmind {

// Each includes those before it.
enum class ThrottleStep { full, no_speculation, small_batches, rests, long_rests, stopped };

// From a name of iOS's or Android's, or from Android's number.
ThrottleStep read_throttle_level(const Json &level);

} // namespace tickmind
