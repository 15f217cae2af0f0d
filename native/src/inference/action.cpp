#include "inference/action.h"

#include <set>

#include "data_files.h"
#include "decision/answer.h"
#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_arguments = 8;
constexpr size_t max_choices = 4096;
constexpr size_t max_examples = 16;
constexpr size_t max_example_chars = 2000;
constexpr int64_t largest = 1'000'000'000'000;

Json checked_value(const Json &value, const std::string &name) {
    if (value.is_string()) {
        return checks::text(value, "each choice of " + name);
    }
    return value.is_boolean() ? value : Json(checks::count(value, "each number of " + name, -largest, largest));
}

std::string spelled(const Json &value) {
    return value.is_string() ? value.get<std::string>() : dumped(value);
}

std::string usual_words(const Json &value) {
    return value.is_boolean() ? words("scene/truth_values/" + dumped(value)) : replaced(spelled(value), "_", " ");
}

// It may show a value that is not legal just now, such as an item that is sold out.
std::pair<std::string, Json> read_example(const Json &given, const Action &action) {
    const bool is_pair = given.is_array() && given.size() == 2;
    const Json values = is_pair ? checks::table(given[1], "an example's arguments", 0, max_arguments) : Json::object();
    Json in_order = Json::object();
    for (const Argument &argument : action.arguments) {
        if (values.contains(argument.name)) {
            in_order[argument.name] = checked_value(values[argument.name], argument.name);
        }
    }
    if (in_order.size() < values.size()) {
        throw Error("an example has an argument that the action lacks; got " + shown(values));
    }
    const std::string line = checks::text(is_pair ? given[0] : given, "an example's line");
    return {std::string(first_chars(line, max_example_chars)), in_order};
}

} // namespace

Argument::Argument(std::string own_name, const Json &given) : name(std::move(own_name)) {
    if (given.size() == 2 && given.contains("min") && given.contains("max") && !given["min"].is_string()) {
        least = checks::count(given["min"], "the min of " + name, -largest, largest);
        most = checks::count(given["max"], "the max of " + name, -largest, largest);
        return;
    }
    if (!given.is_structured() || given.size() > max_choices) {
        throw Error(name + " must be up to 4096 choices, or a min and a max; got " + shown(given));
    }
    std::set<std::string> values;
    std::set<std::string> phrases;
    for (const auto &entry : given.items()) {
        const Json value = checked_value(given.is_object() ? Json(entry.key()) : entry.value(), name);
        const bool has_words = given.is_object() && entry.value().is_string();
        if (values.insert(dumped(value)).second) {
            choices.push_back({value, has_words ? checks::text(entry.value(), "the words") : usual_words(value)});
            phrases.insert(choices.back().words);
        }
    }
    if (phrases.size() < choices.size()) {
        throw Error("each choice of " + name + " needs words of its own; got " + shown(given));
    }
}

bool Argument::allows(const Json &value) const {
    if (choices.empty()) {
        return value.is_number_integer() && least <= value.get<int64_t>() && value.get<int64_t>() <= most;
    }
    return std::any_of(choices.begin(), choices.end(), [&](const Choice &choice) { return choice.value == value; });
}

std::string Argument::words_of(const Json &value) const {
    for (const Choice &choice : choices) {
        if (choice.value == value) {
            return choice.words;
        }
    }
    return spelled(value);
}

Action::Action(std::string own_id, const Json &form) : id(std::move(own_id)) {
    const Fields fields(form.is_object() ? form : Json{{"words", form}}, "it",
                        {"words", "arguments", "examples", "run"});
    words = stripped(checks::text(fields["words"], "its words"));
    is_run = checks::flag(fields.get("run", false), "run");
    const Json given_arguments = fields.get("arguments", Json::object());
    for (const auto &entry : checks::table(given_arguments, "arguments", 0, max_arguments).items()) {
        arguments.emplace_back(entry.key(), entry.value());
    }
    const Json given_examples = fields.get("examples", Json::array());
    for (const Json &example : checks::items(given_examples, "examples", max_examples)) {
        examples.push_back(read_example(example, *this));
    }
}

const Argument *Action::argument(const std::string &name) const {
    const auto found =
        std::find_if(arguments.begin(), arguments.end(), [&](const Argument &each) { return each.name == name; });
    return found == arguments.end() ? nullptr : &*found;
}

std::string Action::in_words(const Json &values) const {
    Texts given;
    for (const auto &entry : values.items()) {
        given.push_back(entry.key() + ": " + argument(entry.key())->words_of(entry.value()));
    }
    return given.empty() ? words : words + " (" + joined(given, ", ") + ")";
}

std::vector<Action> read_actions(const Json &given) {
    std::vector<Action> possible;
    std::set<std::string> phrases;
    for (const auto &entry : checks::table(given, "actions", 0, max_actions).items()) {
        Action action = within("action " + shown(entry.key()), [&] { return Action(entry.key(), entry.value()); });
        if (!phrases.insert(action.words).second) {
            throw Error("each action needs words of its own; got " + shown(action.words) + " twice");
        }
        const auto has_values = [](const Argument &each) { return !each.choices.empty() || each.least <= each.most; };
        if (std::all_of(action.arguments.begin(), action.arguments.end(), has_values)) {
            possible.push_back(std::move(action));
        }
    }
    return possible;
}

} // namespace tickmind
