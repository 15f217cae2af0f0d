// What a character has before it as it answers one line, and the speeches that the model is given of that.
#pragma once

#include "inference/call_prompt.h"
#include "search/searcher.h"

namespace tickmind {

struct Scene {
    // What came of a call.
    struct Outcome {
        std::string result;
        bool has_failed = false;
    };

    Speech to_read_ahead() const;
    // What is new in this turn comes last, so that the model has read all before it.
    Speech to_speak(const Sampling &sampling, const Found &found, const Call &call, const Outcome &outcome) const;

    std::string persona; // with the world
    bool has_lore;
    Offer offer;
    std::string line;
};

} // namespace tickmind
