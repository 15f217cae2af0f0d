#include "inference/understanding.h"

#include <cmath>
#include <numeric>

#include "data_files.h"
#include "inference/candidates.h"
#include "text/amounts.h"
#include "text/text.h"

namespace tickmind {
namespace {

using Obstacle = Call::Obstacle;

Form operator+(Form form, const std::string &piece) {
    form.pieces.push_back(piece);
    return form;
}

double sum_of(Scores::const_iterator begin, Scores::const_iterator end) {
    return std::accumulate(begin, end, 0.0);
}

// Whether the other action could not have the same arguments.
bool rules_out(const Call &call, const Action &other) {
    for (const auto &entry : call.arguments.items()) {
        const Argument *argument = other.argument(entry.key());
        if (argument == nullptr || !argument->allows(entry.value())) {
            return true;
        }
    }
    return false;
}

class Understanding {
public:
    Understanding(const Offer &offer, const std::string &line, const Score &score)
        : offer_(offer), line_(line), score_(score), opening_(opening_of(offer)), recent_(opening_.pieces.back()),
          said_(call_prompt::turn("user", line)), nothing_(offer.actions.size()) {}

    Call call() {
        form_ = opening_ + (said_ + words("call/before_kind"));
        find_kind();
        const auto is_slight = [](const Action &action) { return action.arguments.empty(); };
        if (is_among(kind_, wording("call/kinds_against")) ||
            (is_talk_ && std::none_of(offer_.actions.begin(), offer_.actions.end(), is_slight))) {
            return {};
        }
        form_ = form_ + call_prompt::kind(kind_);
        weigh_actions();
        std::vector<size_t> ranked(shares_.size());
        std::iota(ranked.begin(), ranked.end(), 0);
        std::stable_sort(ranked.begin(), ranked.end(), [&](size_t a, size_t b) { return shares_[a] > shares_[b]; });
        const size_t first = ranked[0];
        if (first == nothing_ || (is_talk_ && !is_slight(offer_.actions[first]))) {
            return {};
        }
        if (is_talk_ || kind_ == words("call/kind_of_threat")) {
            // It can only be a reaction, about which nobody asks back.
            if (shares_[first] <= tuned("call/odds_of_reaction") * shares_[nothing_]) {
                return {};
            }
            shares_[first] = 1;
        }
        return settle(first, ranked[1]);
    }

private:
    void find_kind() {
        Texts kinds = wording("call/kinds_of_talk");
        const auto talk_kinds = static_cast<ptrdiff_t>(kinds.size());
        kinds.insert(kinds.end(), wording("call/kinds_of_wish").begin(), wording("call/kinds_of_wish").end());
        Texts options;
        std::transform(kinds.begin(), kinds.end(), std::back_inserter(options), call_prompt::kind);
        Scores scores = score_(form_, options, false);
        for (size_t place = 0; place < kinds.size(); ++place) {
            scores[place] += thresholds("call/kind_bias").value(kinds[place], 0.0);
        }
        const Scores shares = softmax(scores);
        const auto middle = shares.begin() + talk_kinds;
        is_talk_ = sum_of(shares.begin(), middle) > 0.5;
        const auto best = is_talk_ ? std::max_element(shares.begin(), middle) : std::max_element(middle, shares.end());
        kind_ = kinds[best - shares.begin()];
    }

    void weigh_actions() {
        Texts options;
        for (const Action &action : offer_.actions) {
            options.push_back(call_prompt::action(action.words));
        }
        options.push_back(call_prompt::action(words("call/nothing")));
        shares_ = softmax(score_(form_, options, false));
        const bool is_settled = shares_[nothing_] > tuned("call/sure_of_nothing") ||
                                (shares_[place_of_largest(shares_)] > tuned("call/sure_of_action") && !is_talk_);
        if (!is_settled && shares_.size() <= call_prompt::letters) {
            take_second_opinion();
        }
        if (is_among(kind_, wording("call/kinds_of_trade")) && place_of_largest(shares_) != nothing_) {
            weigh_trade();
        }
    }

    // Asked as a multiple-choice question, the model errs on other lines.
    void take_second_opinion() {
        Texts letters;
        while (letters.size() < shares_.size()) {
            letters.push_back(" " + call_prompt::letter(letters.size()));
        }
        const Form question{{recent_, said_ + words("call/before_letter")}, call_prompt::multiple_choice(offer_)};
        Scores scores = score_(question, letters, false);
        for (size_t place = 0; place < scores.size(); ++place) {
            scores[place] = std::log(shares_[place] + 1e-9) + tuned("call/second_opinion_weight") * scores[place];
        }
        shares_ = softmax(scores);
    }

    // Moves probability between selling and buying. Of a request, the model tells better what the player wants.
    void weigh_trade() {
        const Texts verbs = wording("call/trades");
        std::map<size_t, size_t> side_of;
        Scores totals(verbs.size());
        for (size_t action = 0; action < nothing_; ++action) {
            const auto verb =
                std::find(verbs.begin(), verbs.end(), lowered(split(offer_.actions[action].words, ' ')[0]));
            if (verb != verbs.end()) {
                totals[side_of[action] = verb - verbs.begin()] += shares_[action];
            }
        }
        const double total = sum_of(totals.begin(), totals.end());
        if (is_among(0.0, totals) || total <= tuned("call/runner_up")) {
            return;
        }
        Scores wishes = score_(opening_ + (said_ + words("call/before_wish")), wording("call/wishes"), false);
        wishes[0] += tuned("call/sale_bias");
        for (size_t side = 0; side < totals.size(); ++side) {
            wishes[side] += std::log(totals[side]) / 2;
        }
        const Scores weighed = softmax(wishes);
        for (const auto &[action, side] : side_of) {
            shares_[action] *= weighed[side] * total / totals[side];
        }
    }

    Call settle(size_t first, size_t second) const {
        Call call = fill(first);
        if (second != nothing_ && shares_[second] > tuned("call/runner_up") && call.obstacle == Obstacle::impossible) {
            const Call other = fill(second); // as with who buys and who sells, the goods may settle it
            return !other.arguments.empty() && other.obstacle == Obstacle::none ? other : call;
        }
        const bool is_clear = second == nothing_ || shares_[first] > tuned("call/lead") * shares_[second] ||
                              rules_out(call, offer_.actions[second]);
        if (call.obstacle == Obstacle::none && !(is_clear && shares_[nothing_] < tuned("call/most_doubt"))) {
            call.obstacle = Obstacle::unsure;
        }
        return call;
    }

    Call fill(size_t action) const {
        Call call{action};
        Form form = form_ + call_prompt::action(offer_.actions[action].words) + words("call/before_arguments");
        for (const Argument &argument : offer_.actions[action].arguments) {
            form = form + call_prompt::argument(argument.name);
            call.obstacle = fill_argument(argument, form, call.arguments);
            if (call.obstacle != Obstacle::none) {
                call.argument = argument.name;
                break;
            }
            form = form + call_prompt::value(argument.words_of(call.arguments[argument.name]));
        }
        return call;
    }

    // An argument that is unsure may get a guess.
    Obstacle fill_argument(const Argument &argument, const Form &form, Json &values) const {
        const std::string talk = lowered(recent_ + " " + line_);
        const std::vector<Argument::Choice> candidates =
            candidates_for(argument, talk, {line_, recent_, offer_.context});
        Texts options;
        for (const Argument::Choice &candidate : candidates) {
            options.push_back(call_prompt::value(candidate.words));
        }
        options.push_back(call_prompt::value(words("call/not_said")));
        Scores shares = score_(form, options, true); // what they leave over is for something else
        std::transform(shares.begin(), shares.end(), shares.begin(), [](double score) { return std::exp(score); });
        const double total = sum_of(shares.begin(), shares.end());
        const double least_total = tuned("call/least_share_of_choices");
        if (!argument.choices.empty() && total < least_total) {
            return Obstacle::impossible;
        }
        const size_t best = std::max_element(shares.begin(), shares.end() - 1) - shares.begin();
        const Json &value = candidates[best].value;
        const bool is_unnamed = value.is_string() && !contains(talk, lowered(candidates[best].words));
        const double scale = is_in_line(value) ? total : std::max(total, least_total);
        const bool is_sure =
            shares[best] >= (is_unnamed ? tuned("call/sure_of_unnamed_value") : tuned("call/sure_of_value") * scale);
        if (argument.allows(value) && (is_sure || shares[best] > shares.back())) {
            values[argument.name] = value;
        }
        if (!is_sure) {
            return Obstacle::unsure;
        }
        return argument.allows(value) ? Obstacle::none : Obstacle::impossible;
    }

    bool is_in_line(const Json &value) const {
        const std::vector<Amount> amounts = amounts_in(line_);
        return std::any_of(amounts.begin(), amounts.end(),
                           [&](const Amount &amount) { return is_among(value, amount.values); });
    }

    const Offer &offer_;
    const std::string &line_;
    const Score &score_;
    const Form opening_;
    const std::string recent_;
    const std::string said_;
    const size_t nothing_; // the place of doing nothing among the shares
    Form form_;
    std::string kind_;
    bool is_talk_ = false;
    Scores shares_;
};

} // namespace

Form opening_of(const Offer &offer) {
    return {{call_prompt::character(offer), call_prompt::recent(offer.history)}};
}

Call understand(const Offer &offer, const std::string &line, const Score &score) {
    return Understanding(offer, line, score).call();
}

} // namespace tickmind
