#include "decision/rule.h"

#include "errors.h"
#include "text/text.h"

namespace tickmind {

Rule::Rule(const Json &table, const Grid &grid) {
    const Fields fields(table, "it", {"action", "never", "when", "unless"});
    is_never_ = fields.has("never");
    if (is_never_ == fields.has("action")) {
        throw Error(R"(a rule needs either "action" or "never")");
    }
    const char *kind = is_never_ ? "never" : "action";
    table_[kind] = action_ = checks::text(fields[kind], "a rule's action");
    for (const auto &[field, condition] : {std::pair{"when", &when_}, {"unless", &unless_}}) {
        *condition = read_condition(fields.get(field, Json::object()), field, grid);
        if (!condition->empty()) {
            table_[field] = fields[field];
        }
    }
}

Rule::Condition Rule::read_condition(const Json &table, const std::string &field, const Grid &grid) {
    const std::vector<Feature> &features = grid.features();
    Condition condition;
    for (const auto &entry : checks::table(table, field, 0, features.size()).items()) {
        const auto feature = std::find_if(features.begin(), features.end(),
                                          [&](const Feature &each) { return each.key() == entry.key(); });
        if (feature == features.end() || feature->is_text()) {
            throw Error("there is no feature " + shown(entry.key()) + " that a rule can test");
        }
        condition[feature - features.begin()] =
            within("feature " + shown(entry.key()), [&] { return feature->bins_named(entry.value()); });
    }
    return condition;
}

bool Rule::is_met(const Condition &condition, const std::vector<size_t> &bins) {
    return std::all_of(condition.begin(), condition.end(), [&](const auto &entry) {
        return std::binary_search(entry.second.begin(), entry.second.end(), bins[entry.first]);
    });
}

bool Rule::holds(const std::vector<size_t> &bins) const {
    return is_met(when_, bins) && (unless_.empty() || !is_met(unless_, bins));
}

Json Rule::numbered(const Grid &grid) const {
    Json form = {{"action", action_}};
    for (const auto &[field, condition] : {std::pair{"when", &when_}, {"unless", &unless_}}) {
        for (const auto &[place, bins] : *condition) {
            form[field][grid.features()[place].key()] = bins;
        }
    }
    if (is_never_) {
        form["never"] = true;
    }
    return form;
}

} // namespace tickmind
