// What the model is asked in a conversation.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tickmind {

struct Turn {
    enum class Kind { plain, summary, lore, memory };

    std::string role; // "system" is the game, whose word is true; "user" is the player; "assistant" is the character
    std::string text;
    Kind kind = Kind::plain;
};

struct Sampling {
    size_t max_tokens;
    double temperature;
    double top_p;
    uint32_t seed;
};

struct Speech {
    std::vector<Turn> turns;          // the first is the persona
    std::optional<Sampling> sampling; // with none, the model only reads the turns
    std::string character;            // the persona without the world
    bool has_lore = false;
    bool is_plain = false; // it is no character's: a system turn, and a user's with a task

    std::vector<std::string> texts_of(const std::string &role) const {
        std::vector<std::string> texts;
        for (const Turn &turn : turns) {
            if (turn.role == role) {
                texts.push_back(turn.text);
            }
        }
        return texts;
    }

    // The texts that a reply's numbers may come from: all but those that the model has written.
    std::vector<std::string> facts() const {
        std::vector<std::string> texts;
        for (const Turn &turn : turns) {
            if (turn.role != "assistant" && turn.kind != Turn::Kind::summary) {
                texts.push_back(turn.text);
            }
        }
        return texts;
    }
};

} // namespace tickmind
