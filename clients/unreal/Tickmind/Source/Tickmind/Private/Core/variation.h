#pragma once

#include "TickmindCore/listener.h"
#include "decision.h"

namespace tickmind {

/** Draws an agent's action from an answer's probabilities. */
class Variation {
public:
    /** An agent draws the same in the same cell, so it does not dither from frame to frame. */
    void vary(std::string_view decision, Id agent, Cell cell, Answer &answer);

private:
    std::uint64_t draws_ = 0;
};

} // namespace tickmind
