#include "inference/reply_sampler.h"

#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr Token start = -1;
constexpr size_t hesitation_tokens = 8;

} // namespace

ReplySampler::ReplySampler(const Chat &chat, const Speech &speech, const Sampling &sampling,
                           const KnownAmounts &amounts, Tokens forced)
    : chat_(chat), amounts_(amounts), sampler_(sampling), forced_(std::move(forced)) {
    find_worn_phrases(speech.turns);
}

void ReplySampler::pick(Logits logits) {
    std::optional<Token> token = tokens_.size() < forced_.size() ? forced_[tokens_.size()] : sample(logits);
    if (token && !forced_.empty() && pattern("reply/ends_a_clause").match(chat_.text({*token}))) {
        forced_ = tokens_ + chat_.plain(".") + Tokens{chat_.an_ending()};
        token = forced_[tokens_.size()];
    }
    tokens_.push_back(token ? *token : break_off());
    if (pattern("reply/ends_no_number").search(chat_.text(last_tokens(2)))) {
        checked_ = tokens_.size();
    }
}

std::optional<Token> ReplySampler::sample(Logits &logits) {
    const Tokens before = Tokens{start, start} + last_tokens(2);
    for (const Triple &triple : worn_) {
        if (triple[0] == before.end()[-2] && triple[1] == before.back()) {
            logits[triple[2]] -= static_cast<float>(tuned("reply/worn_penalty"));
        }
    }
    const std::optional<Token> token = sampler_.pick(logits, [this](Token each) { return allows(each); });
    if (token && !amounts_in(chat_.text({*token})).empty() && allows(likeliest(logits))) {
        return likeliest(logits); // by chance, a count would be given as a price
    }
    return token;
}

// Forced to go on, a model spells its number in some other way, or takes a known one that does not belong.
Token ReplySampler::break_off() const {
    const Token hesitation = chat_.plain("...").at(0);
    return is_among(hesitation, last_tokens(hesitation_tokens)) ? chat_.an_ending() : hesitation;
}

bool ReplySampler::allows(Token token) const {
    const std::string text = chat_.text(last_tokens(tokens_.size() - checked_) + Tokens{token});
    return !amounts_.first_invented(text, chat_.is_ending(token));
}

Tokens ReplySampler::last_tokens(size_t count) const {
    return {tokens_.end() - static_cast<ptrdiff_t>(std::min(count, tokens_.size())), tokens_.end()};
}

std::set<ReplySampler::Triple> ReplySampler::triples_in(const std::string &text) const {
    const Tokens tokens = Tokens{start, start} + chat_.plain(text);
    std::set<Triple> triples;
    for (size_t at = 2; at < tokens.size(); ++at) {
        triples.insert({tokens[at - 2], tokens[at - 1], tokens[at]});
    }
    return triples;
}

// Each three tokens that stand in two of the last replies. Facts, which come after the last reply, are not worn.
void ReplySampler::find_worn_phrases(const std::vector<Turn> &turns) {
    std::map<Triple, int> counts;
    std::string facts;
    size_t replies = 0;
    for (auto turn = turns.rbegin(); turn != turns.rend() && replies < tuned_count("reply/worn_replies"); ++turn) {
        if (turn->role == "assistant") {
            ++replies;
            for (const Triple &triple : triples_in(turn->text)) {
                ++counts[triple];
            }
        } else if (replies == 0) {
            facts.insert(0, " " + turn->text);
        }
    }
    const std::set<Triple> in_facts = replies > 1 ? triples_in(facts) : std::set<Triple>();
    for (const auto &[triple, count] : counts) {
        if (count > 1 && in_facts.count(triple) == 0) {
            worn_.push_back(triple);
        }
    }
}

} // namespace tickmind
