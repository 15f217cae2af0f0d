#include "inference/token_sampler.h"

#include <algorithm>
#include <cmath>

namespace tickmind {
namespace {

constexpr double negligible = 18; // below the best, in logits: fifty thousand such tokens share under a thousandth
constexpr double nearly = 3;
constexpr size_t most_alternatives = 64;

// The likeliest first.
Tokens tokens_within(double distance, const Logits &logits) {
    const double least = logits[likeliest(logits)] - distance;
    Tokens tokens;
    for (Token token = 0; token < static_cast<Token>(logits.size()); ++token) {
        if (logits[token] >= least) {
            tokens.push_back(token);
        }
    }
    if (tokens.empty() || !std::isfinite(least)) {
        throw Error("the model's scores are not numbers; its file may be damaged", Status::failed);
    }
    std::stable_sort(tokens.begin(), tokens.end(), [&](Token a, Token b) { return logits[a] > logits[b]; });
    return tokens;
}

} // namespace

Token likeliest(const Logits &logits) {
    return static_cast<Token>(std::max_element(logits.begin(), logits.end()) - logits.begin());
}

std::optional<Token> TokenSampler::pick(const Logits &logits, const std::function<bool(Token)> &allows) {
    const double draw = static_cast<double>(random_()) / (1.0 + std::mt19937::max());
    const Token token = draw_among(tokens_within(negligible * sampling_.temperature, logits), logits, draw);
    if (allows(token)) {
        return token;
    }
    Tokens others = tokens_within(nearly, logits);
    others.resize(std::min(others.size(), most_alternatives));
    others.erase(std::remove_if(others.begin(), others.end(), std::not_fn(allows)), others.end());
    if (others.empty()) {
        return std::nullopt;
    }
    return draw_among(others, logits, draw);
}

Token TokenSampler::draw_among(const Tokens &ranked, const Logits &logits, double draw) const {
    if (sampling_.temperature == 0) {
        return ranked[0];
    }
    std::vector<double> ends;
    double total = 0;
    for (const Token token : ranked) {
        total += std::exp((logits[token] - logits[ranked[0]]) / sampling_.temperature);
        ends.push_back(total);
    }
    const double nucleus = *std::lower_bound(ends.begin(), ends.end(), sampling_.top_p * total);
    return ranked[std::lower_bound(ends.begin(), ends.end(), draw * nucleus) - ends.begin()];
}

} // namespace tickmind
