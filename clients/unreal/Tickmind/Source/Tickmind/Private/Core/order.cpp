#include "order.h"

#include <map>

namespace tickmind {
namespace {

using Members = std::vector<std::pair<std::string_view, Json>>;

/** `bake` has always written the prompt before the features, and sorting puts it after them. */
bool looks_sorted(Json definition) {
    bool after_features = false;
    for (const auto& member : definition.members()) {
        if (member.first == "prompt") return after_features;
        if (member.first == "features") after_features = true;
    }
    return false;
}

/** The object's members in the order of `names`, which must list each of them once. */
std::optional<Members> reordered(Json object, Json names, const std::string& what, std::string& error) {
    const Members members = object.members();
    std::map<std::string_view, Json> unlisted(members.begin(), members.end());
    Members ordered;
    for (const Json name : names.items()) {
        const auto found = name.text() ? unlisted.find(*name.text()) : unlisted.end();
        if (found == unlisted.end()) break;
        ordered.push_back(*found);
        unlisted.erase(found);
    }
    if (names.is_list() && names.items().size() == members.size() && ordered.size() == members.size()) return ordered;

    std::vector<std::string> keys;
    for (const auto& member : members) keys.push_back(json_text(member.first));
    error = "\"order\" must list each of " + what + " once: " + json_list(keys) + "; got " + names.dump() +
            "; bake the policy again";
    return std::nullopt;
}

std::string json_object(const Members& members) {
    Fields fields;
    for (const auto& [key, value] : members) fields.json(key, value.dump());
    return fields.dump();
}

/** The object's JSON text, with other JSON text as the value of some of its keys. */
std::string with_replaced(Json object, const std::map<std::string_view, std::string>& replacements) {
    Fields fields;
    for (const auto& [key, value] : object.members()) {
        const auto replacement = replacements.find(key);
        fields.json(key, replacement == replacements.end() ? value.dump() : replacement->second);
    }
    return fields.dump();
}

std::optional<std::string> ordered_params(Json definition, Json order, std::string& error) {
    const auto params = reordered(definition["params"], order["params"], "the params", error);
    if (!params) return std::nullopt;
    if (!order["levels"].is_object() || order["levels"].members().size() != params->size()) {
        error = "\"order\" must have levels for just the params " + order["params"].dump() + "; got " +
                order["levels"].dump();
        return std::nullopt;
    }
    Fields fields;
    for (const auto& [key, param] : *params) {
        const std::string what = "the levels of param " + json_text(key);
        const auto levels = reordered(param["levels"], order["levels"][key], what, error);
        if (!levels) return std::nullopt;
        fields.json(key, with_replaced(param, {{"levels", json_object(*levels)}}));
    }
    return fields.dump();
}

}  // namespace

std::optional<std::string> restore_order(Json policy, std::string& error) {
    const Json definition = policy["decision"], order = policy["order"];
    if (order.absent()) {
        if (!looks_sorted(definition)) return definition.dump();
        error = "its keys have been put in another order, and it has no \"order\" to restore them from; "
                "use the file as it was baked, or bake it again";
        return std::nullopt;
    }
    const auto features = reordered(definition["features"], order["features"], "the features", error);
    if (!features) return std::nullopt;
    const auto actions = reordered(definition["actions"], order["actions"], "the actions", error);
    if (!actions) return std::nullopt;
    const auto params = ordered_params(definition, order, error);
    if (!params) return std::nullopt;
    return with_replaced(
        definition, {{"features", json_object(*features)}, {"actions", json_object(*actions)}, {"params", *params}});
}

}  // namespace tickmind
