#include "rank.h"

namespace tickmind {
namespace {

/** A fallback is a guess, so it counts for half. */
double leaning(const Answer &answer, std::size_t action) {
    if (answer.has_probabilities)
        return answer.probabilities[action];
    if (answer.index != action)
        return 0;
    return answer.source == Source::Fallback ? 0.5 : 1;
}

} // namespace

Rank rank_candidate(const Decision &decision, const State &state, const Request &request, const Answer &answer,
                    std::size_t prefer) {
    if (!request.good())
        return {{1.0}, 0};
    std::vector<double> numbers{-leaning(answer, prefer)}, parts;
    for (const Feature &feature : decision.features) {
        if (feature.kind != Feature::Kind::Number && feature.kind != Feature::Kind::Vector)
            continue;
        for (const State::Value &value : state.values()) {
            if (value.feature != feature.name)
                continue;
            const double xx = value.x * value.x, yy = value.y * value.y; // apart, so that no compiler fuses them
            numbers.push_back(xx + yy);
            parts.insert(parts.end(), {value.x, value.y});
        }
    }
    numbers.insert(numbers.end(), parts.begin(), parts.end());
    return {std::move(numbers), request.cell};
}

} // namespace tickmind
