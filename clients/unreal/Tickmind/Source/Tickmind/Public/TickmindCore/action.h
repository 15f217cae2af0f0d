#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "TickmindCore/answer.h"

namespace tickmind {

/** The values of an action's arguments. A name that is not there reads as "", 0 or false. */
class Arguments {
public:
    enum class Kind { Text, Whole, Flag };

    struct Value {
        std::string name;
        Kind kind = Kind::Text;
        std::string text;
        std::int64_t whole = 0;
    };

    Arguments& set_text(std::string name, std::string to) { return set({std::move(name), Kind::Text, std::move(to), 0}); }
    Arguments& set_whole(std::string name, std::int64_t to) { return set({std::move(name), Kind::Whole, "", to}); }
    Arguments& set_flag(std::string name, bool to) { return set({std::move(name), Kind::Flag, "", to ? 1 : 0}); }

    std::string text(std::string_view name) const { return find(name).text; }
    std::int64_t whole(std::string_view name) const { return find(name).whole; }
    bool flag(std::string_view name) const { return find(name).whole != 0; }
    const std::vector<Value>& values() const { return values_; }

private:
    Arguments& set(Value given) {
        auto place = values_.begin();
        while (place != values_.end() && place->name != given.name) ++place;
        (place == values_.end() ? values_.emplace_back() : *place) = std::move(given);
        return *this;
    }

    Value find(std::string_view name) const {
        for (const Value& value : values_) {
            if (value.name == name) return value;
        }
        return {};
    }

    std::vector<Value> values_;
};

/** What came of an action. */
struct ActionResult {
    /** What happened, in words. The character speaks to it, and remembers it. */
    std::string text;
    /** The character then says that it cannot be done, and the reply has no action. */
    bool failed = false;

    static ActionResult failure() { return {"", true}; }
};

/** What a character may do in a conversation. The model fills its arguments in the order in which they are added. */
struct TalkAction {
    using Run = std::function<ActionResult(const Arguments&)>;

    struct Argument {
        std::string name;
        Arguments::Kind kind = Arguments::Kind::Text;
        Texts choices;
        std::int64_t least = 0, most = 0;
    };

    /** Not explicit, so that words alone are an action. */
    TalkAction(std::string its_words = "", Run its_run = nullptr) : words(std::move(its_words)), run(std::move(its_run)) {}
    TalkAction(const char* its_words) : words(its_words) {}

    /** With no choices, as when the stock is sold out, the action is not offered. */
    TalkAction& choice(std::string name, Texts choices) {
        return add({std::move(name), Arguments::Kind::Text, std::move(choices), 0, 0});
    }
    /** Both ends are included. */
    TalkAction& range(std::string name, std::int64_t least, std::int64_t most) {
        return add({std::move(name), Arguments::Kind::Whole, {}, least, most});
    }
    TalkAction& flag(std::string name) { return add({std::move(name), Arguments::Kind::Flag, {}, 0, 0}); }
    /** A line of the player's that calls for the action, with any of the arguments that it means. */
    TalkAction& example(std::string line, Arguments meant = {}) {
        examples.emplace_back(std::move(line), std::move(meant));
        return *this;
    }

    /** They complete "I should ...". */
    std::string words;
    /** Called once, inside `Client::update` and before the first word. It may call the client, but not destroy it. */
    Run run;
    std::vector<Argument> arguments;
    std::vector<std::pair<std::string, Arguments>> examples;

private:
    TalkAction& add(Argument argument) {
        arguments.push_back(std::move(argument));
        return *this;
    }
};

/** Each with its id. */
using TalkActions = std::vector<std::pair<std::string, TalkAction>>;

}  // namespace tickmind
