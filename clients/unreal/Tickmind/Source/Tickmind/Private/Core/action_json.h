#pragma once

#include "TickmindCore/action.h"
#include "json_value.h"

namespace tickmind {

std::string json_actions(const TalkActions& actions);
/** Leaves out what no argument can be. */
Arguments read_arguments(Json object);

}  // namespace tickmind
