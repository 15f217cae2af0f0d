#pragma once

#include <fstream>
#include <sstream>

#include "TickmindCore/router.h"
#include "check.h"

using namespace tickmind;

constexpr double frame_s = 1.0 / 60;
inline const char* const source_names[] = {"", "fallback", "forced", "cache", "student", "model", "rule", "guess"};

inline std::string setting(const char* name) {
    const char* value = std::getenv(name);
    CHECK(value != nullptr);
    return value;
}

inline std::string read_file(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

inline bool has(const std::string& text, std::string_view part) { return text.find(part) != text.npos; }

inline long count_with(const Texts& texts, std::string_view part) {
    return std::count_if(texts.begin(), texts.end(), [&](const std::string& text) { return has(text, part); });
}

inline std::string load(Client& client, const std::string& path) {
    std::string error;
    const auto name = client.load_policy(read_file(path), error);
    CHECK(name.has_value());
    return *name;
}

/** For the keeper. No example has a header from far out. */
inline State header(double ball) {
    return State().set_number("ball", ball).set_number("shooter", 20).set_text("kick", "a header");
}

/** For the field, whose cell is 4,800 times the whole part of `x`. */
inline State spot(double x) {
    State state;
    state.set_number("x", x).set_number("y", 0).set_number("noise", 0).set_text("side", "a");
    return state.set_flag("lit", false).set_vector("at", 0, 1);
}

inline Line line_of(std::string text) {
    Line line;
    line.text = std::move(text);
    return line;
}

inline Character smith() {
    Character character;
    character.persona = "You are a smith.";
    character.lines = {"Busy.", "Later."};
    return character;
}

/** The stand-in sells for this line. The arguments are not in the order of the alphabet. */
inline Line two_ropes(TalkAction::Run run) {
    TalkAction sell("sell goods", std::move(run));
    sell.flag("wrapped").choice("item", {"potion", "rope"}).range("count", 1, 20).example("The usual.");
    sell.example("A red one!", Arguments().set_text("item", "potion").set_whole("count", 1).set_flag("wrapped", false));
    Line line = line_of("Two ropes, please.");
    line.actions = {{"chat", "chat"}, {"sell", sell}};
    return line;
}

/** Keeps every event. */
struct EventLog : Listener {
    void on_connection(bool connected) override { connections.push_back(connected); }
    void on_model_status(const ModelStatus& status) override { model = status; }
    void on_answered(Id ticket, TicketStatus status, const Answer& answer) override {
        CHECK(statuses.emplace(ticket, status).second);
        answers[ticket] = answer;
    }
    void on_filler(Id reply, const std::string& text) override { fillers[reply] = text; }
    void on_token(Id reply, const std::string& text, const std::string&) override { tokens[reply].push_back(text); }
    void on_sentence(Id reply, const std::string& text) override {
        CHECK(!replies.count(reply));
        sentences[reply].push_back(text);
    }
    void on_said(Id reply, const Reply& whole) override { CHECK(replies.emplace(reply, whole).second); }
    void on_memory(Id) override { ++memories; }
    void on_log(LogLevel level, const std::string& message) override {
        std::fprintf(stderr, "log: %s\n", message.c_str());
        if (level == LogLevel::Warning) warnings.push_back(message);
    }

    bool ended(Id ticket, TicketStatus status) { return statuses.count(ticket) && statuses[ticket] == status; }

    std::vector<bool> connections;
    ModelStatus model;
    std::map<Id, TicketStatus> statuses;
    std::map<Id, Answer> answers;
    std::map<Id, std::string> fillers;
    std::map<Id, Texts> tokens, sentences;
    std::map<Id, Reply> replies;
    int memories = 0;
    Texts warnings;
};
