// The actions that a character is offered, and the call that the model makes of the player's line.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "checks.h"

namespace tickmind {

// One of the choices or, with none, a whole number.
struct Argument {
    struct Choice {
        Json value;
        std::string words;
    };

    Argument(std::string name, const Json &given);

    bool allows(const Json &value) const;
    std::string words_of(const Json &value) const;

    std::string name;
    std::vector<Choice> choices;
    int64_t least = 0;
    int64_t most = -1;
};

struct Action {
    Action(std::string id, const Json &form);

    const Argument *argument(const std::string &name) const;
    // `values` is an object, by the arguments' names.
    std::string in_words(const Json &values) const;

    std::string id;
    std::string words;
    std::vector<Argument> arguments;
    std::vector<std::pair<std::string, Json>> examples; // a line and its values
    bool is_run = false;                                // the client carries it out, and sends its result
};

// Those that are possible. One with an argument that has no value, as when the stock is sold out, is not.
std::vector<Action> read_actions(const Json &given);

struct Call {
    enum class Obstacle { none, unsure, impossible };

    std::optional<size_t> action; // with none, the line asks for none
    Json arguments = Json::object();
    Obstacle obstacle = Obstacle::none;
    std::string argument = {}; // the one that the obstacle is about, if it is not about the action
};

} // namespace tickmind
