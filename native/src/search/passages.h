// Lore and messages as the passages that a search finds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

// Of a conversation, as it is saved.
struct Message {
    std::string role; // "user", "assistant", "note", or "summary", which stands for all before it
    std::string content;
    std::string action = {};
};

struct Passage {
    std::string text;
    std::string source; // where it stands in the lore, or the role of its message
    std::string heading;
    double weight;

    // A text seldom repeats what it is about.
    std::string with_heading() const;
    // A player who asks about a note says "I" where it says "the player".
    std::string searched() const;
};

// Paragraphs, as far as the embedder takes one in.
std::vector<Passage> passages_of(const std::string &name, std::string_view text);
std::vector<Passage> memories_of(const Message &message);

} // namespace tickmind
