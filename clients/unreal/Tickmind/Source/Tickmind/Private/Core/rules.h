#pragma once

#include "decision.h"

namespace tickmind {

/** Takes or forbids an action. */
struct Rule {
    /** Whether one feature is in certain bins. */
    struct Test {
        Cell stride = 1;
        /** A bit for each of its bins. */
        std::vector<bool> bins;
    };
    using Condition = std::vector<Test>;

    std::size_t action = 0;
    bool never = false;
    /** The part of the prompt that it was read from, or null for a written rule. */
    std::shared_ptr<const std::string> sentence;
    Condition when, unless;

    bool holds(Cell cell) const;
};

/** A decision's rules. Written ones come before the examples, and those read from the prompt after them. */
class Rules {
public:
    /** From a policy's "rules", which may be absent. */
    static std::optional<Rules> read(const Decision& decision, Json json, std::string& error);

    /** Narrows a good request's mask, and sets its rule if one answers. Does not allocate. */
    void apply(const Decision& decision, Request& request) const;
    bool empty() const { return written_.empty() && read_.empty(); }
    /** The place, from 1, of one of these. */
    std::size_t number_of(const Rule& rule) const;

private:
    /** Returns what is wrong with the rule. */
    std::string add(const Decision& decision, Json json);

    std::vector<Rule> written_, read_;
};

}  // namespace tickmind
