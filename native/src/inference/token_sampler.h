// From logits to a token.
#pragma once

#include <functional>
#include <optional>
#include <random>

#include "inference/network.h"
#include "inference/speech.h"

namespace tickmind {

Token likeliest(const Logits &logits);

class TokenSampler {
public:
    explicit TokenSampler(const Sampling &sampling) : sampling_(sampling), random_(sampling.seed) {}

    // None if no token that is nearly as likely as the best is allowed.
    std::optional<Token> pick(const Logits &logits, const std::function<bool(Token)> &allows);

private:
    Token draw_among(const Tokens &ranked, const Logits &logits, double draw) const;

    Sampling sampling_;
    std::mt19937 random_;
};

} // namespace tickmind
