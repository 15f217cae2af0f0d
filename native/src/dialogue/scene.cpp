#include "dialogue/scene.h"

#include "data_files.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

// The best passage comes last, nearest to the reply.
Turn turn_of_lore(const Found &found) {
    Texts passages;
    for (auto passage = found.lore.rbegin(); passage != found.lore.rend(); ++passage) {
        passages.push_back(passage->with_heading());
    }
    return {"system", words("scene/lore", {{"passages", joined(passages, " ")}}), Turn::Kind::lore};
}

Turn turn_of_memories(const Found &found, const std::string &line) {
    Texts memories;
    for (auto memory = found.memories.rbegin(); memory != found.memories.rend(); ++memory) {
        memories.push_back(words("scene/memory/" + memory->source, {{"text", quotable(memory->text)}}));
    }
    const bool is_useful = asks_to_recall(line) || (is_question(line) && found.lore.empty());
    const std::string advice = words(is_useful ? "scene/useful" : "scene/maybe_useless", {{"line", quotable(line)}});
    return {"system", words("scene/memories", {{"memories", joined(memories, " ")}, {"advice", advice}}),
            Turn::Kind::memory};
}

std::string direction(const Action &action, const Call &call, bool has_failed) {
    const std::string phrase = action.in_words(call.arguments);
    const std::string argument = replaced(call.argument, "_", " ");
    if (has_failed) {
        return words("scene/failed", {{"words", phrase}});
    }
    if (call.obstacle == Call::Obstacle::impossible) {
        return words("scene/impossible", {{"words", action.words}, {"argument", argument}});
    }
    if (!argument.empty() && !call.arguments.contains(call.argument)) {
        return words("scene/unsure_of_argument", {{"words", phrase}, {"argument", argument}});
    }
    return words(call.obstacle == Call::Obstacle::unsure ? "scene/unsure" : "scene/decided", {{"words", phrase}});
}

} // namespace

Speech Scene::to_read_ahead() const {
    Speech speech{{{"system", persona}}, std::nullopt, offer.character, has_lore};
    speech.turns.insert(speech.turns.end(), offer.history.begin(), offer.history.end());
    if (!offer.context.empty()) {
        speech.turns.push_back({"system", words("scene/context", {{"context", offer.context}})});
    }
    return speech;
}

Speech Scene::to_speak(const Sampling &sampling, const Found &found, const Call &call, const Outcome &outcome) const {
    Speech speech = to_read_ahead();
    speech.sampling = sampling;
    if (!found.lore.empty()) {
        speech.turns.push_back(turn_of_lore(found));
    }
    if (!found.memories.empty()) {
        speech.turns.push_back(turn_of_memories(found, line));
    }
    speech.turns.push_back({"user", line});
    if (!outcome.result.empty()) {
        speech.turns.push_back({"system", words("scene/result", {{"result", outcome.result}})});
    } else if (call.action) {
        speech.turns.push_back({"system", direction(offer.actions[*call.action], call, outcome.has_failed)});
    }
    return speech;
}

} // namespace tickmind
