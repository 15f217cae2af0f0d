// A choice that a game makes again and again.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "decision/answer.h"
#include "decision/grid.h"
#include "decision/param.h"
#include "decision/rule.h"

namespace tickmind {

// Immutable, so any thread may read it.
class Decision {
public:
    struct Example {
        Cell cell;
        Json state;
        size_t action;
        std::vector<double> params;
    };

    // From the contents of a decision file. `name` is for one that has none.
    Decision(const Json &table, const std::string &name);

    // With null, all of them. Throws for a list that is empty or names an unknown action.
    Allowed read_allowed(const Json &names) const;
    // Takes away what the `never` rules forbid.
    Allowed narrowed(const Cell &cell, Allowed allowed) const;
    Allowed narrowed(const Cell &cell) const { return narrowed(cell, read_allowed(nullptr)); }
    // Of a rule, an example, or the only action that is left. `allowed` has been narrowed.
    std::optional<Answer> settled(const Cell &cell, const Allowed &allowed) const;
    Answer fallback(const Allowed &allowed) const;
    bool has_examples_of_every_action() const;

    // A policy.json with the definition and its rules alone.
    Json blank_policy(const std::string &model) const;

    std::string name;
    std::string prompt;
    Grid grid;
    Texts actions;
    Texts action_words;
    std::vector<Param> params;
    std::vector<Example> examples;
    bool is_calibrated = true;
    std::optional<double> ttl_s;
    // A hash of all that bears on the model's answers.
    std::string key;

private:
    Decision(const Fields &fields, std::string name);

    void read_settings(const Fields &fields);
    void read_actions(const Json &table);
    void read_example(const Json &table);
    size_t place_of(const Json &action, const std::string &field) const;
    std::optional<size_t> ruled_action(const Cell &cell, const Allowed &allowed) const;
    Answer certain(size_t action, const std::string &source, const Allowed &allowed) const;
    Json definition() const;

    size_t fallback_ = 0;
    std::vector<Rule> rules_;
    std::map<std::string, size_t> example_by_cell_;
    Json settings_ = Json::object(); // those that only Python acts on
};

} // namespace tickmind
