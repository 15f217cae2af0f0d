#include "search/passages.h"

#include "checks.h"
#include "data_files.h"
#include "search/markdown.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t longest_sentence_chars = 400;
constexpr size_t name_chars = 40;

Texts parts_of(std::string_view sentence) {
    Texts parts;
    while (first_chars(sentence, longest_sentence_chars).size() < sentence.size()) {
        const std::string_view part = whole_words(first_chars(sentence, longest_sentence_chars));
        parts.emplace_back(stripped(part));
        sentence.remove_prefix(part.size());
    }
    parts.emplace_back(stripped(sentence));
    return parts;
}

// Runs of whole sentences.
Texts pieces_of(std::string_view text) {
    const size_t most_bytes = tuned_count("search/passage_bytes");
    Texts pieces;
    for (const std::string &sentence : sentences(text)) {
        for (const std::string &part : parts_of(sentence)) {
            if (pieces.empty() || pieces.back().size() + part.size() > most_bytes) {
                pieces.push_back(part);
            } else {
                pieces.back() += " " + part;
            }
        }
    }
    return pieces;
}

// Notes, and what players say of themselves, matter most. An old question is like a new one, but has no answer.
double weight_of(const std::string &piece, const std::string &role) {
    const Texts all = sentences(piece);
    if (std::all_of(all.begin(), all.end(), is_question)) {
        return tuned("search/weight_of_question");
    }
    return role == "note" || (role == "user" && is_about_speaker(piece)) ? 1 : tuned("search/weight_of_talk");
}

} // namespace

std::string Passage::with_heading() const {
    return heading.empty() ? text : words("scene/passage", {{"heading", heading}, {"text", text}});
}

std::string Passage::searched() const {
    return source == "note" ? pattern("sentences/the_player").substitute(text, "I") : with_heading();
}

std::vector<Passage> passages_of(const std::string &name, std::string_view text) {
    std::vector<Passage> passages;
    for (const Block &block : blocks_of_markdown(text)) {
        for (const std::string &piece : pieces_of(block.text)) {
            const std::string place = block.heading.empty() ? shortened(piece, name_chars) : block.heading;
            passages.push_back({piece, name + ": " + place, block.heading, 1});
        }
    }
    return passages;
}

std::vector<Passage> memories_of(const Message &message) {
    std::vector<Passage> memories;
    for (const std::string &piece : message.role == "summary" ? Texts() : pieces_of(message.content)) {
        memories.push_back({piece, message.role, "", weight_of(piece, message.role)});
    }
    return memories;
}

} // namespace tickmind
