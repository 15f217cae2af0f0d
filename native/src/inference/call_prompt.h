// The words that the model is shown to understand a player's line: worked examples, and then a form.
#pragma once

#include <string>
#include <vector>

#include "inference/action.h"
#include "inference/speech.h"

namespace tickmind {

// What a character may do, and what is true just now.
struct Offer {
    std::string character;
    std::vector<Action> actions;
    std::string context;
    std::vector<Turn> history;
};

namespace call_prompt {

constexpr size_t letters = 26;

// What stays the same from line to line comes first.
std::string character(const Offer &offer);
std::string recent(const std::vector<Turn> &turns);
// The task of the second opinion, which has no worked examples. Its last choice is to do nothing.
std::string multiple_choice(const Offer &offer);
std::string letter(size_t place);

std::string turn(const std::string &role, std::string_view text);
std::string kind(const std::string &name);
std::string action(const std::string &phrase);
std::string argument(const std::string &name);
std::string value(const std::string &phrase);

} // namespace call_prompt
} // namespace tickmind
