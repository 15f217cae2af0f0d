// Picking the tokens of a character's reply, so that it invents no number and wears no phrase out.
#pragma once

#include <array>
#include <set>

#include "inference/chat.h"
#include "inference/token_sampler.h"
#include "text/amounts.h"

namespace tickmind {

class ReplySampler {
public:
    // A reply that begins with forced tokens ends with their clause, or it would go on "but I hear that".
    ReplySampler(const Chat &chat, const Speech &speech, const Sampling &sampling, const KnownAmounts &amounts,
                 Tokens forced);

    // Adds one to `tokens`.
    void pick(Logits logits);
    const Tokens &tokens() const { return tokens_; }

private:
    using Triple = std::array<Token, 3>;

    std::set<Triple> triples_in(const std::string &text) const;
    void find_worn_phrases(const std::vector<Turn> &turns);
    std::optional<Token> sample(Logits &logits);
    Token break_off() const;
    bool allows(Token token) const;
    Tokens last_tokens(size_t count) const;

    const Chat &chat_;
    const KnownAmounts &amounts_;
    TokenSampler sampler_;
    Tokens forced_;
    Tokens tokens_;
    std::vector<Triple> worn_;
    size_t checked_ = 0; // how many tokens are past doubt, and are not looked at again
};

} // namespace tickmind
