#pragma once

#include "decision.h"

namespace tickmind {

/** How a candidate of `Client::choose` stands. The lowest is the best. */
using Rank = std::pair<std::vector<double>, Cell>;

/** Rules and wide bins make many ties, so the state's own numbers come after the probability of `prefer`. */
Rank rank_candidate(const Decision &decision, const State &state, const Request &request, const Answer &answer,
                    std::size_t prefer);

} // namespace tickmind
