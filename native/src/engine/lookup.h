// What the model has said of one decision, and what of that the client has yet to be sent.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "decision/decision.h"

namespace tickmind {

class Lookup {
public:
    static constexpr size_t max_answers = 100'000;

    explicit Lookup(std::shared_ptr<const Decision> own) : decision(std::move(own)) {}

    // The answer that is available now, if any. `allowed` has been narrowed.
    std::optional<Answer> known(const Cell &cell, const Allowed &allowed) const;
    // Whether the model has yet to answer it, and can.
    bool lacks(const Cell &cell) const { return !has_failed && answers_.count(cell.key()) == 0; }
    // The same, unless a rule or an example answers it while all actions are allowed.
    bool needs_model(const Cell &cell) const;
    void learn(const std::string &cell_key, const ModelAnswer &answer, double now_s);
    void drop_expired(double now_s);

    // For a client that has dropped its rows.
    void resend_all();
    // For a policy's table, the latest first. A row that is null has been dropped.
    Json take_changed_rows(size_t most);

    const std::shared_ptr<const Decision> decision;
    bool has_failed = false; // its prompt is more than the model can take

private:
    void drop_oldest();
    void note_change(const std::string &cell_key);
    Json row_of(const std::string &cell_key) const;

    std::unordered_map<std::string, ModelAnswer> answers_;
    std::deque<std::pair<std::string, double>> learned_s_; // the oldest first
    std::vector<std::string> changed_;
};

// As the protocol has it.
Json answer_message(const Decision &decision, const Answer &answer, const std::string &model);

} // namespace tickmind
