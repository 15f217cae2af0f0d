#include "engine/lookup.h"

#include <cmath>

#include "text/pattern.h"

namespace tickmind {

std::optional<Answer> Lookup::known(const Cell &cell, const Allowed &allowed) const {
    if (std::optional<Answer> settled = decision->settled(cell, allowed)) {
        return settled;
    }
    const auto found = answers_.find(cell.key());
    return found == answers_.end() ? std::nullopt : std::optional(restricted(found->second, allowed, "cache"));
}

bool Lookup::needs_model(const Cell &cell) const {
    return !has_failed && !known(cell, decision->narrowed(cell));
}

void Lookup::learn(const std::string &cell_key, const ModelAnswer &answer, double now_s) {
    if (answers_.emplace(cell_key, answer).second) {
        learned_s_.emplace_back(cell_key, now_s);
        note_change(cell_key);
    }
    if (answers_.size() > max_answers) {
        drop_oldest();
    }
}

void Lookup::drop_expired(double now_s) {
    while (decision->ttl_s && !learned_s_.empty() && learned_s_.front().second + *decision->ttl_s < now_s) {
        drop_oldest();
    }
}

void Lookup::drop_oldest() {
    answers_.erase(learned_s_.front().first);
    note_change(learned_s_.front().first);
    learned_s_.pop_front();
}

// A cell with texts has no row.
void Lookup::note_change(const std::string &cell_key) {
    if (compiled("[0-9]{1,19}").matches_whole(cell_key) && std::stoull(cell_key) < decision->grid.size()) {
        changed_.push_back(cell_key);
    }
}

void Lookup::resend_all() {
    changed_.clear();
    for (const auto &entry : learned_s_) {
        note_change(entry.first);
    }
}

Json Lookup::take_changed_rows(size_t most) {
    Json rows = Json::object();
    for (; !changed_.empty() && rows.size() < most; changed_.pop_back()) {
        rows[changed_.back()] = row_of(changed_.back());
    }
    return rows;
}

Json Lookup::row_of(const std::string &cell_key) const {
    const auto found = answers_.find(cell_key);
    if (found == answers_.end()) {
        return nullptr;
    }
    const Allowed allowed = decision->narrowed({std::stoull(cell_key), {}});
    const Answer answer = restricted(found->second, allowed, "cache");
    Json row = {{"action", decision->actions[answer.action]}, {"probabilities", answer.probabilities}};
    if (!answer.params.empty()) {
        row["params"] = answer.params;
    }
    return row;
}

Json answer_message(const Decision &decision, const Answer &answer, const std::string &model) {
    Json probabilities;
    for (size_t action = 0; action < answer.probabilities.size(); ++action) {
        if (answer.allowed[action]) {
            probabilities[decision.actions[action]] = answer.probabilities[action];
        }
    }
    Json params = Json::object();
    for (size_t param = 0; param < answer.params.size(); ++param) {
        params[decision.params[param].key] = answer.params[param];
    }
    return {{"action", decision.actions[answer.action]},
            {"source", answer.source},
            {"probabilities", probabilities},
            {"confidence", probabilities.is_null() ? Json() : Json(answer.probabilities[answer.action])},
            {"params", params},
            {"reason", nullptr},
            {"model", answer.source == "model" || answer.source == "cache" ? Json(model) : Json()}};
}

} // namespace tickmind
