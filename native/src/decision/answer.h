// What a decision comes to.
#pragma once

#include <bitset>
#include <string>
#include <vector>

namespace tickmind {

constexpr size_t max_actions = 62;

// A bit for each action, by its place.
using Allowed = std::bitset<max_actions>;

// What the model has said of a cell, whichever actions are allowed.
struct ModelAnswer {
    std::vector<double> probabilities;
    std::vector<double> params;
};

struct Answer {
    size_t action;
    std::string source;
    Allowed allowed;
    std::vector<double> probabilities; // of all actions, and 0 if not allowed; empty if they are unknown
    std::vector<double> params;
};

// The likeliest of the allowed actions, and the first of any that tie.
inline Answer restricted(const ModelAnswer &given, const Allowed &allowed, const std::string &source) {
    Answer answer{0, source, allowed, given.probabilities, given.params};
    double total = 0;
    for (size_t action = 0; action < answer.probabilities.size(); ++action) {
        double &share = answer.probabilities[action];
        share = allowed[action] ? std::max(share, 1e-300) : 0;
        total += share;
        answer.action = share > answer.probabilities[answer.action] ? action : answer.action;
    }
    for (double &share : answer.probabilities) {
        share /= total;
    }
    return answer;
}

} // namespace tickmind
