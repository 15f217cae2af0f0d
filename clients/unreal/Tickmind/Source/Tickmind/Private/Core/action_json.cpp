#include "action_json.h"

#include <cmath>

namespace tickmind {
namespace {

constexpr double largest_exact_whole = 9007199254740992.0;

std::string json_values(const Arguments& arguments) {
    Fields fields;
    for (const Arguments::Value& value : arguments.values()) {
        switch (value.kind) {
            case Arguments::Kind::Text: fields.text(value.name, value.text); break;
            case Arguments::Kind::Whole: fields.whole(value.name, value.whole); break;
            case Arguments::Kind::Flag: fields.flag(value.name, value.whole != 0); break;
        }
    }
    return fields.dump();
}

std::string json_legal_values(const std::vector<TalkAction::Argument>& arguments) {
    Fields fields;
    for (const TalkAction::Argument& each : arguments) {
        switch (each.kind) {
            case Arguments::Kind::Text: fields.texts(each.name, each.choices); break;
            case Arguments::Kind::Flag: fields.json(each.name, "[true,false]"); break;
            case Arguments::Kind::Whole:
                fields.json(each.name, Fields().whole("min", each.least).whole("max", each.most).dump());
                break;
        }
    }
    return fields.dump();
}

/** Words alone go as a text, which an older server takes too. */
std::string json_action(const TalkAction& action) {
    if (!action.run && action.arguments.empty() && action.examples.empty()) return json_text(action.words);
    Texts examples;
    for (const auto& [line, meant] : action.examples) examples.push_back(json_list({json_text(line), json_values(meant)}));
    Fields fields;
    fields.text("words", action.words).flag("run", action.run != nullptr);
    return fields.json("arguments", json_legal_values(action.arguments)).json("examples", json_list(examples)).dump();
}

}  // namespace

std::string json_actions(const TalkActions& actions) {
    Fields fields;
    for (const auto& [id, action] : actions) fields.json(id, json_action(action));
    return fields.dump();
}

Arguments read_arguments(Json object) {
    Arguments arguments;
    for (const auto& [name, value] : object.members()) {
        if (value.text()) arguments.set_text(std::string(name), value.text_or_empty());
        if (value.flag()) arguments.set_flag(std::string(name), *value.flag());
        if (value.number() && std::fabs(*value.number()) <= largest_exact_whole) {
            arguments.set_whole(std::string(name), static_cast<std::int64_t>(*value.number()));
        }
    }
    return arguments;
}

}  // namespace tickmind
