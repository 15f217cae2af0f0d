// The values of an argument that are worth scoring.
#pragma once

#include "inference/action.h"

namespace tickmind {

// `talk` is in lower case. `texts` are those that a number may come from, the likeliest first. A number that was said
// is among the candidates even if it is illegal, or another would take its place.
std::vector<Argument::Choice> candidates_for(const Argument &argument, const std::string &talk, const Texts &texts);

} // namespace tickmind
