#include "inference/dialogue_prompt.h"

#include "data_files.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

std::string line_of(const Turn &turn) {
    if (turn.role != "system") {
        return words("dialogue/opening/" + turn.role) + quotable(turn.text) + "\"\n";
    }
    const std::string text =
        pattern("sentences/the_player").substitute(on_one_line(turn.text), "$1 " + words("dialogue/player"));
    return words("dialogue/note", {{"text", text}});
}

bool has(const Speech &speech, Turn::Kind kind) {
    return std::any_of(speech.turns.begin(), speech.turns.end(), [&](const Turn &turn) { return turn.kind == kind; });
}

} // namespace

Tokens dialogue_prompt(const Chat &chat, const Speech &speech) {
    const std::string &persona = speech.turns.front().text;
    if (speech.is_plain) {
        return chat.encode(persona, speech.turns.back().text, "");
    }
    std::vector<Turn> turns(speech.turns.begin() + 1, speech.turns.end());
    // Before the player's line, memories are lost in the talk, and the model often passes them over.
    if (turns.size() > 1 && turns.end()[-2].kind == Turn::Kind::memory) {
        std::swap(turns.end()[-2], turns.back());
    }
    std::string lines;
    for (const Turn &turn : turns) {
        lines += line_of(turn);
    }
    lines += words(speech.sampling ? "dialogue/opening/assistant" : "dialogue/opening/user");
    const std::string task = words("dialogue/task", {{"persona", persona}});
    return chat.encode(words("dialogue/system"), speech.has_lore ? task + words("dialogue/of_lore") : task, "") +
           chat.plain(lines);
}

std::optional<double> share_of_not_knowing(const Speech &speech) {
    const Turn &last = speech.turns.back();
    const bool is_asked =
        speech.has_lore && last.role == "user" && is_question(last.text) && !is_about_speaker(last.text);
    if (!is_asked) {
        return std::nullopt;
    }
    const std::vector<std::string> replies = speech.texts_of("assistant");
    if (replies.empty() || !has(speech, Turn::Kind::lore)) {
        return tuned("reply/not_knowing/at_first");
    }
    const bool has_said_so = contains(joined(replies, "\n"), words("dialogue/not_knowing"));
    return tuned(has_said_so ? "reply/not_knowing/after_the_same" : "reply/not_knowing/after_replies");
}

} // namespace tickmind
