// Plays clients/conformance/scripts.json, and prints the results. The README there has the format.
#include <set>

#include "../Tickmind/Source/Tickmind/Private/Core/feature.h"
#include "stand_in.h"

namespace {

std::string shares_json(const Answer &answer) {
    if (!answer.has_probabilities)
        return "null";
    Fields shares;
    for (const std::string &action : answer.names->actions)
        shares.number(action, answer.probability(action));
    return shares.dump();
}

Fields answer_fields(const Answer &answer) {
    Fields fields;
    fields.text("action", answer.action()).text("source", source_names[static_cast<int>(answer.source)]);
    return fields.json("probabilities", shares_json(answer));
}

Fields explanation_fields(const Explanation &told) {
    Fields why, fields = answer_fields(told.answer);
    Texts stages;
    for (const auto &[stage, reason] : told.why) {
        CHECK(has(told.text(), reason));
        why.text(stages.emplace_back(stage), reason);
    }
    fields.text("cell", std::to_string(told.cell)).text("words", told.words).whole("rule", told.rule);
    fields.json("scores",
                Fields().json("model", shares_json(told.model)).json("student", shares_json(told.student)).dump());
    return fields.texts("stages", stages).json("why", why.dump());
}

Fields stats_fields(const Stats &stats) {
    Fields sources, tickets, fields;
    for (std::size_t i = 0; i < stats.sources.size(); ++i)
        sources.whole(source_names[i], stats.sources[i]);
    tickets.whole("open", stats.tickets.open).whole("taken", stats.tickets.taken).whole("stale", stats.tickets.stale);
    tickets.whole("cancelled", stats.tickets.cancelled).whole("failed", stats.tickets.failed);
    fields.number("time", stats.time_s).whole("decisions", stats.decisions()).whole("bad_states", stats.bad_states);
    fields.json("cache", Fields().whole("size", stats.live_rows).whole("baked", stats.baked_rows).dump());
    return fields.whole("holds_dropped", stats.holds_dropped)
        .json("sources", sources.dump())
        .json("tickets", tickets.dump());
}

class ScriptPlayer : EventLog {
public:
    /** The step's result. */
    Fields take(Json step) {
        const auto text = [&](const char *key) { return step[key].text_or_empty(); };
        const auto number = [&](const char *key) { return step[key].number().value_or(0); };
        const std::string call = text("do"), decision = text("decision");
        const State state = read_state(step["state"]);
        const Texts listed = step["allowed"].texts();
        const Texts *allowed = step["allowed"].absent() ? nullptr : &listed;
        const auto agent = static_cast<Id>(number("agent"));

        if (call == "frame")
            return frame(number("dt"));
        if (call == "decide")
            return answer_fields(
                client_.decide(decision, state, allowed, agent, number("hold"), !step["vary"].absent()));
        if (call == "choose")
            return choose(step);
        if (call == "explain")
            return explanation_fields(*client_.explain(decision, state, allowed));
        if (call == "stats")
            return stats_fields(client_.stats());
        const std::map<std::string, std::function<void()>> others{
            {"load", [&] { load(client_, setting("CONFORMANCE") + "/" + text("policy")); }},
            {"connect", [&] { client_.load_model(load_library(setting("WHOLE")), {library_.words, 0, ""}); }},
            {"disconnect", [&] { client_.disconnect(); }},
            {"host", [&] { say_as_host(step["message"].dump()); }},
            {"follow", [&] { client_.follow(decision); }},
            {"define", [&] { client_.define(decision, text("toml")); }},
            {"prepare", [&] { client_.prepare(decision, static_cast<int>(number("max_cells"))); }},
            {"throttle", [&] { client_.throttle(text("level")); }},
            {"expect", [&] { client_.expect(decision, state, number("within"), number("likelihood")); }},
            {"ask", [&] { tickets_[text("name")] = client_.ask(decision, state, number("within"), agent, allowed); }},
            {"cancel", [&] { cancel(text("name")); }},
            {"talk", [&] { talk(step); }},
            {"say", [&] { say(step); }},
            {"note", [&] { client_.note(talk_, text("text")); }},
            {"warm", [&] { client_.warm(talk_, text("context")); }},
            {"end", [&] { client_.end(talk_); }},
        };
        others.at(call)();
        return {};
    }

private:
    void say_as_host(std::string message) {
        for (std::size_t i = 0; i < ids_.size(); ++i) {
            const std::string placeholder = json_text("$" + std::to_string(i + 1));
            if (has(message, placeholder))
                message.replace(message.find(placeholder), placeholder.size(), json_text(ids_[i]));
        }
        if (library_.is_open())
            return library_.say(message);
        unsaid_.push_back(message);
    }

    Fields choose(Json step) {
        std::vector<State> candidates;
        for (const Json candidate : step["candidates"].items())
            candidates.push_back(read_state(candidate));
        const auto chosen =
            client_.choose(*step["decision"].text(), read_state(step["state"]), candidates, *step["prefer"].text());
        return chosen ? Fields().whole("chosen", *chosen) : Fields();
    }

    void cancel(const std::string &name) {
        const Id id = tickets_.count(name) ? tickets_[name] : replies_[name];
        client_.cancel(id);
        cancelled_.insert(id);
    }

    void talk(Json step) {
        Character character;
        character.persona = step["persona"].text_or_empty();
        character.lines = step["lines"].texts();
        character.memory = step["memory"].text_or_empty();
        talk_ = client_.talk(character);
    }

    void say(Json step) {
        Line line = line_of(step["text"].text_or_empty());
        TalkAction sell("sell", [this, result = step["run"]](const Arguments &) {
            ++runs_;
            return result.text() ? ActionResult{result.text_or_empty()} : ActionResult::failure();
        });
        if (!step["run"].absent())
            line.actions = {{"sell", sell.range("count", 1, 20)}};
        replies_[step["name"].text_or_empty()] = client_.say(talk_, line);
    }

    Fields frame(double dt_s) {
        client_.update(dt_s, 0, *this);
        for (const std::string &message : std::exchange(unsaid_, {}))
            library_.say(message);
        for (int update = 0; update < 4; ++update)
            client_.update(0, 0, *this);
        const Texts sent = library_.take_heard();
        for (const std::string &message : sent)
            note_ids(Document(message).root());
        Fields of_tickets, of_replies, seen;
        for (const auto &[name, id] : tickets_)
            of_tickets.json(name, ticket_fields(id).dump());
        for (const auto &[name, id] : replies_)
            of_replies.json(name, reply_fields(id).dump());
        if (!client_.memory(talk_).empty())
            seen.json("memory", client_.memory(talk_));
        seen.json("sent", json_list(sent)).json("tickets", of_tickets.dump()).json("replies", of_replies.dump());
        return seen.text("status", model.status).whole("runs", runs_);
    }

    void note_ids(Json message) {
        for (const char *key : {"talk", "id"}) {
            if (message[key].text() && !std::count(ids_.begin(), ids_.end(), *message[key].text()))
                ids_.push_back(message[key].text_or_empty());
        }
    }

    Fields ticket_fields(Id id) {
        if (!statuses.count(id))
            return Fields().text("status", cancelled_.count(id) ? "cancelled" : "pending");
        const char *const words[] = {"ready", "stale", "failed"};
        return answer_fields(answers[id]).text("status", words[static_cast<int>(statuses[id])]);
    }

    Fields reply_fields(Id id) {
        Fields fields;
        fields.texts("sentences", sentences[id]);
        if (!replies.count(id))
            return fields.text("status", "pending")
                .text("text", std::accumulate(tokens[id].begin(), tokens[id].end(), std::string()));
        const Reply &reply = replies[id];
        fields.text("status", reply.status == Reply::Status::Done ? "done" : "cancelled").text("text", reply.text);
        fields.json("arguments", Fields().whole("count", reply.arguments.whole("count")).dump());
        return fields.text("action", reply.action).text("result", reply.result).text("source", reply.source);
    }

    Client client_;
    const StandIn library_{"scripted.gguf"};
    Texts ids_, unsaid_;
    std::map<std::string, Id> tickets_, replies_;
    std::set<Id> cancelled_;
    Id talk_ = 0;
    int runs_ = 0;
};

} // namespace

TEST(play_the_scripts) {
    const Document scripts(read_file(setting("CONFORMANCE") + "/scripts.json"));
    Fields results;
    for (const auto &[name, steps] : scripts.root().members()) {
        ScriptPlayer player;
        Texts each;
        for (const Json step : steps.items())
            each.push_back(player.take(step).dump());
        results.json(name, json_list(each));
    }
    std::puts(results.dump().c_str());
}
