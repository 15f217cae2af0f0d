#include "decision/decision.h"

#include <set>

#include "data_files.h"
#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_examples = 10'000;
constexpr size_t max_params = 16;
constexpr size_t max_rules = 256;
constexpr int max_voters = 7;

Fields fields_of(const Json &table) {
    Fields fields(table, "the file");
    if (fields.get("version", 1) != 1) {
        throw Error("the file has version " + shown(fields["version"]) + ", and this tickmind reads 1; upgrade it");
    }
    fields.allow_only({"prompt", "features", "actions", "fallback", "version", "name", "examples", "params", "voters",
                       "calibrate", "max_error", "ttl", "hard", "on_device", "min_confidence", "rules", "read",
                       "guess"});
    return fields;
}

size_t first_of(const Allowed &allowed) {
    size_t action = 0;
    while (!allowed[action]) {
        ++action;
    }
    return action;
}

} // namespace

Decision::Decision(const Json &table, const std::string &name) : Decision(fields_of(table), name) {}

Decision::Decision(const Fields &fields, std::string other_name)
    : name(checks::text(fields.get("name", std::move(other_name)), "a decision's name")),
      prompt(checks::text(fields["prompt"], "prompt")), grid(fields["features"]) {
    read_actions(fields["actions"]);
    read_settings(fields);
    fallback_ = place_of(fields["fallback"], "fallback");
    const Json given_params = fields.get("params", Json::object());
    for (const auto &entry : checks::table(given_params, "params", 0, max_params).items()) {
        within("param " + shown(entry.key()), [&] { params.emplace_back(entry.key(), entry.value()); });
    }
    const Json given_rules = fields.get("rules", Json::array());
    for (const Json &rule : checks::items(given_rules, "rules", max_rules)) {
        within("rule " + std::to_string(rules_.size() + 1),
               [&] { place_of(rules_.emplace_back(rule, grid).action(), "its action"); });
    }
    const Json given_examples = fields.get("examples", Json::array());
    size_t number = 0;
    for (const Json &example : checks::items(given_examples, "examples", max_examples)) {
        within("example " + std::to_string(++number), [&] { read_example(example); });
    }
    Json parts = {definition(), wording("cell"), wording("decision"), thresholds("calibration")};
    if (is_calibrated && !(params.empty() && has_examples_of_every_action())) {
        parts.push_back(thresholds("bias"));
    }
    key = digest(dumped(parts));
}

bool Decision::has_examples_of_every_action() const {
    std::set<size_t> shown_actions;
    for (const Example &example : examples) {
        shown_actions.insert(example.action);
    }
    return shown_actions.size() == actions.size();
}

void Decision::read_actions(const Json &table) {
    for (const auto &entry : checks::table(table, "actions", 1, max_actions).items()) {
        const std::string text = checks::text(entry.value(), "the words of action " + shown(entry.key()));
        for (size_t other = 0; other < actions.size(); ++other) {
            if (stripped(action_words[other]) == stripped(text)) {
                throw Error("actions " + shown(actions[other]) + " and " + shown(entry.key()) +
                            " have the same words, so no model can choose");
            }
        }
        actions.push_back(entry.key());
        action_words.push_back(text);
    }
}

void Decision::read_settings(const Fields &fields) {
    for (const auto &[setting, work] :
         {std::pair{"read", "read a prompt into rules"}, {"guess", "train a student to guess"}}) {
        if (fields.has(setting) && checks::flag(fields[setting], setting)) {
            throw Error(std::string("the native library does not ") + work + "; leave \"" + setting +
                            "\" out, and bake the decision with `tickmind package`",
                        Status::not_here);
        }
    }
    is_calibrated = checks::flag(fields.get("calibrate", true), "calibrate");
    settings_["max_error"] = checks::number(fields.get("max_error", 0.05), "max_error", 0, 1);
    if (fields.has("ttl")) {
        ttl_s = checks::number(fields["ttl"], "ttl", 0.001);
    }
    checks::count(fields.get("voters", 1), "voters", 0, max_voters);
    checks::flag(fields.get("hard", false), "hard");
    checks::flag(fields.get("on_device", false), "on_device");
    checks::number(fields.get("min_confidence", 0), "min_confidence", 0, 1);
    for (const char *setting : {"voters", "ttl", "hard", "on_device", "min_confidence", "read", "guess"}) {
        if (fields.has(setting)) {
            settings_[setting] = fields[setting];
        }
    }
}

void Decision::read_example(const Json &table) {
    const Fields fields(table, "it", {"state", "action", "params"});
    Example example{grid.locate(fields["state"]), fields["state"], place_of(fields["action"], "its action"), {}};
    Json given = fields.get("params", Json::object());
    checks::table(given, "params", 0, max_params);
    for (const Param &param : params) {
        example.params.push_back(given.contains(param.key) ? param.read(given[param.key]) : param.default_value);
        given.erase(param.key);
    }
    if (!given.empty()) {
        throw Error("the decision has no param " + shown(given.begin().key()));
    }
    const Allowed allowed = narrowed(example.cell);
    if (!allowed[example.action] || ruled_action(example.cell, allowed).value_or(example.action) != example.action) {
        throw Error("a rule says otherwise; change one of them. The cell: " + grid.describe(example.cell));
    }
    const auto [entry, is_new] = example_by_cell_.emplace(example.cell.key(), examples.size());
    if (is_new) {
        examples.push_back(std::move(example));
    } else if (examples[entry->second].action != example.action) {
        throw Error("an earlier one in the same cell says otherwise; add an edge between them or remove one");
    }
}

size_t Decision::place_of(const Json &action, const std::string &field) const {
    const auto found = std::find(actions.begin(), actions.end(), action);
    if (found == actions.end()) {
        throw Error(field + " must be one of the actions " + joined(actions, ", ") + "; got " + shown(action));
    }
    return found - actions.begin();
}

Allowed Decision::read_allowed(const Json &names) const {
    if (names.is_null()) {
        return Allowed().set() >> (max_actions - actions.size());
    }
    if (!names.is_array() || names.empty()) {
        throw Error("allowed must list one or more of " + joined(actions, ", ") + "; got " + shown(names));
    }
    Allowed allowed;
    for (const Json &action : names) {
        allowed.set(place_of(action, "each of allowed"));
    }
    return allowed;
}

Allowed Decision::narrowed(const Cell &cell, Allowed allowed) const {
    const std::vector<size_t> bins = grid.bins_of(cell);
    for (const Rule &rule : rules_) {
        if (rule.is_never() && allowed.count() > 1 && rule.holds(bins)) {
            allowed.reset(place_of(rule.action(), "a rule's action"));
        }
    }
    return allowed;
}

std::optional<size_t> Decision::ruled_action(const Cell &cell, const Allowed &allowed) const {
    const std::vector<size_t> bins = grid.bins_of(cell);
    for (const Rule &rule : rules_) {
        if (!rule.is_never() && rule.holds(bins)) {
            if (const size_t action = place_of(rule.action(), "a rule's action"); allowed[action]) {
                return action;
            }
        }
    }
    return std::nullopt;
}

std::optional<Answer> Decision::settled(const Cell &cell, const Allowed &allowed) const {
    if (const std::optional<size_t> action = ruled_action(cell, allowed)) {
        return certain(*action, "rule", allowed);
    }
    const auto found = example_by_cell_.find(cell.key());
    if (found != example_by_cell_.end() && allowed[examples[found->second].action]) {
        Answer answer = certain(examples[found->second].action, "forced", allowed);
        answer.params = examples[found->second].params;
        return answer;
    }
    if (allowed.count() == 1 && actions.size() > 1) {
        return certain(first_of(allowed), "forced", allowed);
    }
    return std::nullopt;
}

Answer Decision::fallback(const Allowed &allowed) const {
    Answer answer{allowed[fallback_] ? fallback_ : first_of(allowed), "fallback", allowed, {}, {}};
    for (const Param &param : params) {
        answer.params.push_back(param.default_value);
    }
    return answer;
}

Answer Decision::certain(size_t action, const std::string &source, const Allowed &allowed) const {
    Answer answer{action, source, allowed, std::vector<double>(actions.size()), fallback(allowed).params};
    answer.probabilities[action] = 1;
    return answer;
}

Json Decision::definition() const {
    Json table = {{"name", name},
                  {"prompt", prompt},
                  {"actions", Json::object()},
                  {"calibrate", is_calibrated},
                  {"features", Json::object()},
                  {"params", Json::object()},
                  {"examples", Json::array()}};
    for (size_t action = 0; action < actions.size(); ++action) {
        table["actions"][actions[action]] = action_words[action];
    }
    for (const Feature &feature : grid.features()) {
        table["features"][feature.key()] = feature.table();
    }
    for (const Param &param : params) {
        table["params"][param.key] = param.table();
    }
    for (const Example &example : examples) {
        Json values = Json::object();
        for (size_t place = 0; place < params.size(); ++place) {
            values[params[place].key] = example.params[place];
        }
        table["examples"].push_back(
            {{"state", example.state}, {"action", actions[example.action]}, {"params", values}});
    }
    for (const Rule &rule : rules_) {
        table["rules"].push_back(rule.table());
    }
    return table;
}

Json Decision::blank_policy(const std::string &model) const {
    Json table = definition();
    table["fallback"] = actions[fallback_];
    table.update(settings_);
    Json order = {
        {"features", Json::array()}, {"actions", actions}, {"params", Json::array()}, {"levels", Json::object()}};
    for (const Feature &feature : grid.features()) {
        order["features"].push_back(feature.key());
    }
    for (const Param &param : params) {
        order["params"].push_back(param.key);
        order["levels"][param.key] = param.levels;
    }
    Json rules = Json::array();
    for (const Rule &rule : rules_) {
        rules.push_back(rule.numbered(grid));
    }
    return {{"format", "tickmind-policy"},
            {"version", rules.empty() ? 1 : 2},
            {"model", model},
            {"decision", table},
            {"order", order},
            {"rules", rules},
            {"table", Json::object()},
            {"student", nullptr},
            {"threshold", nullptr},
            {"measured", nullptr}};
}

} // namespace tickmind
