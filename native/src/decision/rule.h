// An action to take, or never to take, where certain features have certain values.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "decision/grid.h"

namespace tickmind {

class Rule {
public:
    Rule(const Json &table, const Grid &grid);

    const std::string &action() const { return action_; }
    bool is_never() const { return is_never_; }
    bool holds(const std::vector<size_t> &bins) const;

    // In the form of a decision file.
    const Json &table() const { return table_; }
    // In the form of a policy, which names bins by number.
    Json numbered(const Grid &grid) const;

private:
    using Condition = std::map<size_t, std::vector<size_t>>; // for some features by their place, the bins that meet it

    static Condition read_condition(const Json &table, const std::string &field, const Grid &grid);
    static bool is_met(const Condition &condition, const std::vector<size_t> &bins);

    Json table_;
    std::string action_;
    bool is_never_;
    Condition when_;
    Condition unless_;
};

} // namespace tickmind
