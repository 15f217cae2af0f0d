#pragma once

#include "json_value.h"

// A policy's "order" lists the names whose order counts, since a JSON tool may reorder the keys of an object.
namespace tickmind {

/** The JSON text of the policy's definition, in that order. */
std::optional<std::string> restore_order(Json policy, std::string& error);

}  // namespace tickmind
