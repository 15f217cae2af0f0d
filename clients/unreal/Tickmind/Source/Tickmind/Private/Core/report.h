#pragma once

#include <random>

#include "decision.h"

namespace tickmind {

/** What the server must hear of one decision's open calls: the misses, and a sample for the audit. */
class Report {
public:
    Report();

    /** Does not allocate. */
    void add(const Request& request, bool miss, double now_s);
    /** The message, if one is due. */
    std::optional<Fields> take(const Decision& decision, double now_s);
    /** Forgets all, for a server that has heard none of it. */
    void reset();

private:
    struct Recent {
        Cell cell = 0;
        double until_s = 0;
    };

    void add_miss(Cell cell, double now_s);

    std::vector<Recent> recent_;
    std::vector<Cell> misses_;
    std::array<Request, 4> sample_{};
    std::uint64_t calls_ = 0;
    double due_s_ = 0;
    std::minstd_rand rng_;
};

}  // namespace tickmind
