#include "decision.h"

#include "order.h"

namespace tickmind {
namespace {

constexpr std::size_t most_features = 64;
constexpr Cell most_cells = Cell{1} << 62;

/** Games mostly set features in the definition's order, so `place` is tried first. */
const State::Value* value_of(const State& state, const Feature& feature, std::size_t place) {
    const std::vector<State::Value>& values = state.values();
    if (place < values.size() && values[place].feature == feature.name) return &values[place];
    for (const State::Value& value : values) {
        if (value.feature == feature.name) return &value;
    }
    return nullptr;
}

std::size_t first_allowed(Mask mask) {
    std::size_t action = 0;
    while (!allows(mask, action)) ++action;
    return action;
}

bool refuse(std::string& error, std::string message) {
    error = std::move(message);
    return false;
}

Source read_source(const std::string& word) {
    if (word == "fallback") return Source::Fallback;
    if (word == "forced") return Source::Forced;
    if (word == "student") return Source::Student;
    if (word == "rule") return Source::Rule;
    if (word == "guess") return Source::Guess;
    return word == "cache" || word == "near" ? Source::Cache : Source::Model;
}

}  // namespace

std::string Request::fault() const {
    if (bad_allowed) return "allowed must list one or more of the decision's actions, and nothing else";
    return "the state lacks feature " + json_text(bad_feature->name) + ", or has a value that it cannot take";
}

std::optional<Decision> Decision::read(Json policy, std::string& error) {
    auto ordered = restore_order(policy, error);
    if (!ordered) return std::nullopt;
    const Document document(*ordered);
    const Json json = document.root();
    Decision decision;
    decision.definition_json = std::move(*ordered);
    if (decision.read_parts(json, error) && decision.read_examples(json["examples"], error)) return decision;
    return std::nullopt;
}

bool Decision::read_parts(Json json, std::string& error) {
    name = json["name"].text_or_empty();
    if (name.empty()) return refuse(error, "there is no decision with a name");
    written_rule_count = json["rules"].items().size();

    const auto found = std::make_shared<Names>();
    names = found;
    for (const auto& member : json["actions"].members()) found->actions.emplace_back(member.first);
    if (action_count() == 0 || action_count() > most_actions) return refuse(error, "there must be 1 to 62 actions");
    const auto fallback = action(json["fallback"].text_or_empty());
    if (!fallback) return refuse(error, "the fallback must be one of the actions; got " + json["fallback"].dump());
    fallback_ = *fallback;

    for (const auto& [key, part] : json["params"].members()) {
        const auto low = part["low"].number(), high = part["high"].number(), usual = part["default"].number();
        if (!low || !high || !usual) return refuse(error, "param " + json_text(key) + " needs low, high and default");
        found->params.emplace_back(key);
        params.push_back({*low, *high, *usual});
    }
    if (params.size() > most_params) return refuse(error, "there may be at most 16 params");

    const auto members = json["features"].members();
    if (members.empty() || members.size() > most_features) return refuse(error, "there must be 1 to 64 features");
    for (const auto& [key, part] : members) {
        auto feature = Feature::read(key, part, error);
        if (!feature) return false;
        if (feature->bins > most_cells / cell_count) return refuse(error, "the features make more than 2^62 cells");
        cell_count *= feature->bins;
        has_text = has_text || feature->kind == Feature::Kind::Text;
        features.push_back(std::move(*feature));
    }
    return true;
}

bool Decision::read_examples(Json json, std::string& error) {
    if (has_text) return true;  // they are told apart by their texts, which is left to the server
    for (const Json item : json.items()) {
        const Request asked = request(read_state(item["state"]), nullptr);
        if (!asked.good()) return refuse(error, "in an example, " + asked.fault());
        const auto chosen = action(item["action"].text_or_empty());
        if (!chosen) return refuse(error, "an example has the unknown action " + item["action"].dump());
        std::vector<double> shares(action_count()), values;
        shares[*chosen] = 1;
        for (std::size_t i = 0; i < params.size(); ++i) {
            values.push_back(item["params"][names->params[i]].number().value_or(params[i].usual));
        }
        examples_.emplace(asked.cell, Row::pack(*chosen, action_count(), shares, values));
    }
    return true;
}

Request Decision::request(const State& state, const Texts* allowed) const {
    Request asked;
    if (allowed) {
        asked.bad_allowed = allowed->empty();
        for (const std::string& given : *allowed) {
            const auto known = action(given);
            asked.mask |= known ? Mask{1} << *known : 0;
            asked.bad_allowed = asked.bad_allowed || !known;
        }
    }
    if (!asked.mask) asked.mask = all();
    asked.given = asked.mask;
    for (std::size_t i = 0; i < features.size(); ++i) {
        const State::Value* value = value_of(state, features[i], i);
        const auto bin = value ? features[i].bin(*value) : std::nullopt;
        if (!bin) {
            asked.bad_feature = &features[i];
            break;
        }
        asked.cell = asked.cell * features[i].bins + *bin;
    }
    return asked;
}

Texts Decision::texts(const State& state) const {
    Texts found;
    for (std::size_t i = 0; i < features.size(); ++i) {
        if (features[i].kind == Feature::Kind::Text) found.push_back(value_of(state, features[i], i)->text);
    }
    return found;
}

bool Decision::same_cells(const Decision& other) const {
    return features == other.features && names->actions == other.names->actions && names->params == other.names->params;
}

std::optional<std::size_t> Decision::action(std::string_view action_name) const {
    for (std::size_t i = 0; i < action_count(); ++i) {
        if (names->actions[i] == action_name) return i;
    }
    return std::nullopt;
}

Texts Decision::actions(Mask mask) const {
    Texts found;
    for (std::size_t i = 0; i < action_count(); ++i) {
        if (allows(mask, i)) found.push_back(names->actions[i]);
    }
    return found;
}

Row Decision::example(Cell cell) const {
    const auto found = examples_.find(cell);
    return Row(found == examples_.end() ? nullptr : found->second.data());
}

void Decision::begin(Source source, std::size_t chosen, Answer& answer) const {
    answer.source = source;
    answer.names = names;
    answer.index = chosen;
    for (std::size_t i = 0; i < params.size(); ++i) answer.params[i] = params[i].usual;
}

void Decision::fall_back(Mask mask, Answer& answer) const {
    begin(Source::Fallback, allows(mask, fallback_) ? fallback_ : first_allowed(mask), answer);
}

void Decision::force(Source source, std::size_t chosen, Answer& answer) const {
    begin(source, chosen, answer);
    answer.has_probabilities = true;
    answer.probabilities[chosen] = 1;
}

bool Decision::force_only(Mask mask, Answer& answer) const {
    if (mask == all() || (mask & (mask - 1)) != 0) return false;
    force(Source::Forced, first_allowed(mask), answer);
    return true;
}

bool Decision::recall(Row row, Mask mask, Source source, Answer& answer) const {
    const double* shares = row.probabilities();
    const std::size_t share_count = shares ? action_count() : 0;
    std::size_t likeliest = first_allowed(mask);
    double total = 0;
    for (std::size_t i = 0; i < share_count; ++i) {
        if (!allows(mask, i)) continue;
        total += shares[i];
        if (shares[i] > shares[likeliest]) likeliest = i;
    }
    const bool keeps_action = allows(mask, row.action());
    if (shares ? total <= 0 : !keeps_action) return false;
    begin(source, keeps_action ? row.action() : likeliest, answer);
    answer.has_probabilities = shares != nullptr;
    for (std::size_t i = 0; i < share_count; ++i) {
        if (allows(mask, i)) answer.probabilities[i] = static_cast<float>(shares[i] / total);
    }
    std::copy_n(row.params(action_count()), params.size(), answer.params.begin());
    return true;
}

bool Decision::read_answer(Json json, Answer& answer) const {
    const auto chosen = action(json["action"].text_or_empty());
    if (!chosen) return false;
    begin(read_source(json["source"].text_or_empty()), *chosen, answer);
    answer.has_probabilities = json["probabilities"].is_object();
    for (std::size_t i = 0; i < action_count(); ++i) {
        const double share = json["probabilities"][names->actions[i]].number().value_or(0);
        answer.probabilities[i] = static_cast<float>(std::clamp(share, 0.0, 1.0));
    }
    for (std::size_t i = 0; i < params.size(); ++i) {
        answer.params[i] = json["params"][names->params[i]].number().value_or(params[i].usual);
    }
    answer.reason = json["reason"].text_or_empty();
    return true;
}

}  // namespace tickmind
