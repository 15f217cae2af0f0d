#include "rules.h"

#include <cmath>

namespace tickmind {
namespace {

constexpr std::size_t most_rules_of_a_kind = 256;

bool meets(const Rule::Condition& condition, Cell cell) {
    return std::all_of(condition.begin(), condition.end(), [cell](const Rule::Test& test) {
        return test.bins[static_cast<std::size_t>(cell / test.stride % test.bins.size())];
    });
}

/** The last action is never taken away, since a character must do something. */
const Rule* first_rule(const std::vector<Rule>& rules, Cell cell, Mask& mask) {
    for (const Rule& rule : rules) {
        const Mask left = mask & ~(Mask{1} << rule.action);
        if (rule.never && left != 0 && rule.holds(cell)) mask = left;
    }
    for (const Rule& rule : rules) {
        if (!rule.never && allows(mask, rule.action) && rule.holds(cell)) return &rule;
    }
    return nullptr;
}

/** With no bins if the decision has no such feature. */
Rule::Test blank_test(const Decision& decision, std::string_view key) {
    Cell stride = decision.cell_count;
    for (const Feature& feature : decision.features) {
        stride /= feature.bins;
        const bool is_text = feature.kind == Feature::Kind::Text;
        if (feature.name == key && !is_text) return {stride, std::vector<bool>(feature.bins)};
    }
    return {};
}

/** Returns what is wrong with it. */
std::string read_condition(const Decision& decision, Json json, Rule::Condition& condition) {
    if (!json.absent() && !json.is_object()) return R"("when" and "unless" must be objects)";
    for (const auto& [key, part] : json.members()) {
        Rule::Test& test = condition.emplace_back(blank_test(decision, key));
        const std::size_t count = test.bins.size();
        if (count == 0) return "there is no feature " + json_text(key) + " that a rule can test";
        const std::vector<double> listed = part.numbers().value_or(std::vector<double>());
        const auto is_bin = [count](double bin) {
            return bin >= 0 && bin < static_cast<double>(count) && bin == std::floor(bin);
        };
        if (listed.empty() || !std::all_of(listed.begin(), listed.end(), is_bin)) {
            return "feature " + json_text(key) + " needs one or more bins below " + std::to_string(count) + "; got " +
                   part.dump();
        }
        for (const double bin : listed) test.bins[static_cast<std::size_t>(bin)] = true;
    }
    return "";
}

}  // namespace

bool Rule::holds(Cell cell) const { return meets(when, cell) && (unless.empty() || !meets(unless, cell)); }

std::optional<Rules> Rules::read(const Decision& decision, Json json, std::string& error) {
    if (!json.absent() && !json.is_list()) {
        error = R"("rules" must be a list)";
        return std::nullopt;
    }
    Rules rules;
    for (const Json item : json.items()) {
        const std::string fault = rules.add(decision, item);
        if (fault.empty()) continue;
        error = "rule " + std::to_string(rules.written_.size() + rules.read_.size() + 1) + ": " + fault;
        return std::nullopt;
    }
    if (rules.written_.size() == decision.written_rule_count) return rules;
    error = R"("rules" must have the decision's )" + std::to_string(decision.written_rule_count) +
            " written rules; got " + std::to_string(rules.written_.size());
    return std::nullopt;
}

std::string Rules::add(const Decision& decision, Json json) {
    const auto action = decision.action(json["action"].text_or_empty());
    if (!action) return "its action must be one of the decision's; got " + json["action"].dump();
    const Json never = json["never"], sentence = json["sentence"];
    if (!(never.absent() || never.flag()) || !(sentence.absent() || sentence.text())) {
        return R"("never" must be true or false, and "sentence" a text)";
    }
    std::vector<Rule>& kind = sentence.absent() ? written_ : read_;
    if (kind.size() == most_rules_of_a_kind) return "there may be at most 256 written rules and 256 read ones";
    Rule rule;
    rule.action = *action;
    rule.never = never.flag().value_or(false);
    if (!sentence.absent()) rule.sentence = std::make_shared<const std::string>(sentence.text_or_empty());
    std::string fault = read_condition(decision, json["when"], rule.when);
    if (fault.empty()) fault = read_condition(decision, json["unless"], rule.unless);
    if (fault.empty()) kind.push_back(std::move(rule));
    return fault;
}

std::size_t Rules::number_of(const Rule& rule) const {
    const auto place = static_cast<std::size_t>(&rule - (rule.sentence ? read_ : written_).data());
    return (rule.sentence ? written_.size() : 0) + place + 1;
}

void Rules::apply(const Decision& decision, Request& request) const {
    request.rule = first_rule(written_, request.cell, request.mask);
    if (request.rule || read_.empty()) return;
    const Row example = decision.example(request.cell);
    if (example && allows(request.mask, example.action())) return;
    request.rule = first_rule(read_, request.cell, request.mask);
}

}  // namespace tickmind
