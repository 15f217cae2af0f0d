#include "inference/call_prompt.h"

#include "data_files.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind::call_prompt {
namespace {

std::string_view persona_of(const Offer &offer) {
    return first_chars(offer.character, tuned_count("call/persona_chars"));
}

std::string choices_of(const Argument &given) {
    Texts phrases;
    for (const Argument::Choice &choice : given.choices) {
        if (phrases.size() == tuned_count("call/most_listed")) {
            phrases.emplace_back("...");
            break;
        }
        phrases.push_back(choice.words);
    }
    return phrases.empty() ? words("call/any_number") : joined(phrases, " / ");
}

std::string listed(const Action &given) {
    Texts arguments;
    for (const Argument &each : given.arguments) {
        arguments.push_back(std::string(left_stripped(argument(each.name))) + " " + choices_of(each));
    }
    return quotable(arguments.empty() ? given.words : given.words + " (" + joined(arguments, "; ") + ")");
}

std::string example(const Action &given, const std::string &line, const Json &values) {
    std::string form = turn("user", line) + words("call/before_kind") + kind(words("call/kind_of_example"));
    form += action(given.words);
    if (values.empty()) {
        return form;
    }
    form += words("call/before_arguments");
    for (const auto &entry : values.items()) {
        form += argument(entry.key()) + value(given.argument(entry.key())->words_of(entry.value()));
    }
    return form + words("call/after_arguments");
}

std::string with_examples(const Action &given) {
    Texts lines;
    for (const auto &each : given.examples) {
        lines.push_back('"' + quotable(each.first) + '"');
    }
    if (lines.empty()) {
        return given.words;
    }
    return words("call/choice_with_examples", {{"words", given.words}, {"examples", joined(lines, " or ")}});
}

} // namespace

std::string character(const Offer &offer) {
    Texts actions;
    std::string examples;
    for (const Action &each : offer.actions) {
        actions.push_back(listed(each));
        for (const auto &[line, values] : each.examples) {
            examples += example(each, line, values);
        }
    }
    const std::string_view context = first_chars(offer.context, tuned_count("call/context_chars"));
    return words("call/character", {{"persona", quotable(persona_of(offer))}, {"actions", joined(actions, "; ")}}) +
           examples + (context.empty() ? "" : turn("system", context));
}

std::string recent(const std::vector<Turn> &turns) {
    std::string text;
    for (size_t at = turns.size() - std::min(turns.size(), tuned_count("call/turns")); at < turns.size(); ++at) {
        text += turn(turns[at].role, first_chars(turns[at].text, tuned_count("call/turn_chars")));
    }
    return text;
}

std::string multiple_choice(const Offer &offer) {
    std::string choices;
    for (size_t place = 0; place <= offer.actions.size(); ++place) {
        const bool is_action = place < offer.actions.size();
        const std::string phrase = is_action ? with_examples(offer.actions[place]) : words("call/only_talk");
        choices += words("call/choice", {{"letter", letter(place)}, {"words", phrase}});
    }
    return words("call/multiple_choice", {{"persona", persona_of(offer)}, {"choices", choices}});
}

std::string letter(size_t place) {
    return {static_cast<char>('A' + place)};
}

std::string turn(const std::string &role, std::string_view text) {
    return words("call/turn/" + role, {{"text", quotable(text)}});
}

std::string kind(const std::string &name) {
    return words("call/kind", {{"article", name.find_first_of("aeiou") == 0 ? "an" : "a"}, {"kind", name}});
}

std::string action(const std::string &phrase) {
    return words("call/action", {{"words", quotable(phrase)}});
}

std::string argument(const std::string &name) {
    return words("call/argument", {{"name", quotable(replaced(name, "_", " "))}});
}

std::string value(const std::string &phrase) {
    return words("call/value", {{"words", quotable(phrase)}});
}

} // namespace tickmind::call_prompt
