#pragma once

#include <cstdint>
#include <numeric>

#include "TickmindCore/answer.h"

namespace tickmind {

/** Counts since the start. */
struct Stats {
    /** Those of all decisions. */
    struct Tickets {
        std::int64_t open = 0, taken = 0, stale = 0, cancelled = 0, failed = 0;
    };

    /** In game time. */
    double time_s = 0;
    /** The answers given, by `Source`. Those of tickets are included. */
    std::array<std::int64_t, static_cast<std::size_t>(Source::Guess) + 1> sources{};
    /** The calls with a bad state, or a bad list of allowed actions. */
    std::int64_t bad_states = 0;
    /** The rows that a host has sent, and those of loaded policies. */
    std::int64_t live_rows = 0, baked_rows = 0;
    /** The answers that were not held, since 100,000 agents were holding one. */
    std::int64_t holds_dropped = 0;
    Tickets tickets;

    std::int64_t decisions() const { return std::accumulate(sources.begin(), sources.end(), std::int64_t{0}); }
    std::int64_t count(Source source) const { return sources[static_cast<std::size_t>(source)]; }
    /** From 0 to 1. */
    double share(Source source) const {
        return static_cast<double>(count(source)) / static_cast<double>(std::max<std::int64_t>(decisions(), 1));
    }
};

} // namespace tickmind
