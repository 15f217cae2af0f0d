#pragma once

#include "TickmindCore/listener.h"
#include "decision.h"

namespace tickmind {

/** The answers that one decision's agents keep for a while. */
class Holds {
public:
    /** Replaces the answer with the one that the agent is holding, or else has the agent hold it. */
    void keep(const Decision &decision, Id agent, Mask mask, double hold_s, double game_s, Answer &answer);
    void clear() { held_.clear(); }
    std::int64_t dropped() const { return dropped_; }

private:
    struct Hold {
        Answer answer;
        double since_s = 0, length_s = 0;

        /** A sum of frames falls just short of a round length. */
        bool over(double game_s) const { return game_s - since_s >= length_s - 1e-9; }
    };

    bool make_room(double game_s);

    std::unordered_map<Id, Hold> held_;
    double sweep_s_ = 0;
    std::int64_t dropped_ = 0;
};

} // namespace tickmind
