#include "dialogue/moderation.h"

#include "data_files.h"
#include "embedded.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t words_per_pattern = 16; // PCRE2 limits the size of one

using Patterns = std::vector<const Pattern *>;

std::string escaped(std::string_view text) {
    return compiled(R"([^\w\s])").substitute(text, R"(\\$0)");
}

// A letter may be repeated, and a word may have a space or a mark between each two of its letters. No repetition is
// open-ended or gives letters back, so the time is linear.
std::string with_disguises(const std::string &word) {
    const std::u32string points = code_points(word);
    Texts letters;
    std::string drawn_out;
    for (size_t at = 0; at < points.size(); ++at) {
        const std::string letter = utf8(points.substr(at, 1));
        letters.push_back("[" + escaped(letter + marks("moderation/look_alikes").value(letter, "")) + "]");
        const bool ends_a_run = at + 1 == points.size() || points[at + 1] != points[at];
        drawn_out += letters.back() + (ends_a_run ? "{1,4}+" : "");
    }
    return contains(word, " ") ? drawn_out : drawn_out + "|" + joined(letters, "[ .*-]");
}

// With plain letters for wide ones, no accents or hidden marks, and no run of over three.
std::string undisguised(std::string_view text) {
    constexpr char32_t wide_offset = 0xFEE0;
    std::u32string points = code_points(text);
    for (char32_t &point : points) {
        point -= point >= U'\uFF01' && point <= U'\uFF5E' ? wide_offset : 0;
    }
    const std::string plain = compiled(R"([\p{Mn}\p{Cf}])").substitute(replaced(utf8(points), "_", " "), "");
    return compiled(R"((?i)(.)\1{3,}+)").substitute(on_one_line(plain), "$1$1$1");
}

Patterns patterns_of(const Texts &listed) {
    Patterns patterns;
    Texts some;
    for (const std::string &word : listed) {
        some.push_back(with_disguises(word));
        if (some.size() == words_per_pattern || &word == &listed.back()) {
            patterns.push_back(&compiled(R"((?i)(?<!\w)(?:)" + joined(std::exchange(some, {}), "|") + R"()(?!\w))"));
        }
    }
    return patterns;
}

const Patterns &listed_words() {
    static const Patterns &patterns = *new Patterns([] {
        Texts listed = marks("moderation/unlisted");
        for (const Json &word : Json::parse(embedded::word_list)) {
            if (!is_among(word, marks("moderation/harmless"))) {
                listed.push_back(word);
            }
        }
        return patterns_of(listed);
    }());
    return patterns;
}

std::string without_any(const Texts &phrases, std::string_view text) {
    return compiled(R"((?i)\b()" + joined(phrases, "|") + R"()\b)").substitute(text, "#");
}

const Decision &moderation_decision() {
    static const Decision &decision = *new Decision(wording("moderation"), "moderation");
    return decision;
}

} // namespace

bool is_listed(std::string_view text, bool counts_ambiguous) {
    const std::string without_numbers = pattern("moderation/number").substitute(undisguised(text), "#");
    std::string plain = without_any(marks("moderation/harmless_phrases"), without_numbers);
    if (!counts_ambiguous) {
        plain = without_any(marks("moderation/ambiguous"), plain);
    }
    const Patterns &patterns = listed_words();
    return std::any_of(patterns.begin(), patterns.end(), [&](const Pattern *each) { return each->search(plain); });
}

bool is_offensive(Model &model, const std::string &line) {
    const Decision &decision = moderation_decision();
    const size_t offensive =
        std::find(decision.actions.begin(), decision.actions.end(), "offensive") - decision.actions.begin();
    const double threshold = tuned(is_listed(line, true) ? "moderation/threshold_if_listed" : "moderation/threshold");
    const Cell cell{0, {quotable(line)}};
    if (const std::optional<Answer> example = decision.settled(cell, decision.read_allowed(nullptr))) {
        return example->action == offensive;
    }
    return model.decider().answer(decision, {cell})[0].probabilities.at(offensive) >= threshold;
}

void prepare_moderation(Model &model) {
    model.decider().prepare(moderation_decision());
}

} // namespace tickmind
