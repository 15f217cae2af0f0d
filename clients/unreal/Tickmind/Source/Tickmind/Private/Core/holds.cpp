#include "holds.h"

namespace tickmind {
namespace {

constexpr std::size_t most_holds = 100'000;
constexpr std::size_t sweep_from = 1024;
constexpr double sweep_every_s = 10;

void restrict_to(Mask mask, Answer &answer) {
    float total = 0;
    for (std::size_t i = 0; i < most_actions; ++i)
        total += allows(mask, i) ? answer.probabilities[i] : 0;
    if (!(total > 0))
        return;
    for (std::size_t i = 0; i < most_actions; ++i) {
        answer.probabilities[i] = allows(mask, i) ? answer.probabilities[i] / total : 0;
    }
}

} // namespace

void Holds::keep(const Decision &decision, Id agent, Mask mask, double hold_s, double game_s, Answer &answer) {
    if (!held_.count(agent) && !make_room(game_s)) {
        ++dropped_;
        return;
    }
    Hold &hold = held_[agent];
    hold.length_s = hold_s;
    if (hold.answer.names && !hold.over(game_s) && allows(mask, hold.answer.index)) {
        answer = hold.answer;
        if (mask != decision.all())
            restrict_to(mask, answer);
    } else {
        hold.answer = answer;
        hold.since_s = game_s;
    }
}

bool Holds::make_room(double game_s) {
    if (held_.size() >= sweep_from && game_s >= sweep_s_) {
        sweep_s_ = game_s + sweep_every_s;
        for (auto place = held_.begin(); place != held_.end();) {
            place = place->second.over(game_s) ? held_.erase(place) : std::next(place);
        }
    }
    return held_.size() < most_holds;
}

} // namespace tickmind
