// From a player's line to a call, one slot at a time: the kind of line, the action, and each argument.
//
// The model only scores what may stand in each slot. So a call is always legal, and its doubts are known.
#pragma once

#include <functional>
#include <string>

#include "inference/call_prompt.h"
#include "inference/network.h"

namespace tickmind {

// A reply that has begun with these pieces of text. With no task of its own, they follow the worked examples.
struct Form {
    Texts pieces;
    std::string task = {};
};

// The log probability of each option after a form: of the whole option, or else of the start that sets it apart.
using Score = std::function<Scores(const Form &form, const Texts &options, bool are_whole)>;

// All before the player's line.
Form opening_of(const Offer &offer);

Call understand(const Offer &offer, const std::string &line, const Score &score);

} // namespace tickmind
