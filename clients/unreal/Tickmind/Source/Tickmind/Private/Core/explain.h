#pragma once

#include "TickmindCore/explanation.h"
#include "policy.h"

namespace tickmind {

/** Nothing is asked or counted. */
Explanation explain_request(Policy &policy, const Request &request);

} // namespace tickmind
