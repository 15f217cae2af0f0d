#pragma once

#include <map>

#include "link.h"

namespace tickmind {

/** The game's conversations, which outlast connections. */
class Conversations {
public:
    Conversations(Link& link, Events& events) : link_(link), events_(events) {}

    void open(Id talk, Character character);
    bool say(Id talk, Id reply, const Line& line);
    void note(Id talk, std::string_view text);
    void warm(Id talk, std::string_view context, const TalkActions& actions);
    std::string memory(Id talk) const;
    void end(Id talk);
    void cancel(Id reply);

    void on_connected();
    void on_memory(Json message);
    void on_call(Json message);
    /** For a filler, a token or the whole reply. */
    void on_words(const std::string& type, Json message);
    void on_refused(Id reply);
    void on_lost();
    /** Answers the lines that no host was given. */
    void update();

private:
    struct Conversation {
        Id talk = 0;
        Character character;
        std::size_t turn = 0;
        std::deque<std::string> waiting_notes;
        /** By their reply, until the memory has them. */
        std::map<Id, std::string> unsettled_results;
        /** The reply under way, or 0, and what it has said. Shared, since an action may end it and then add a result. */
        Id reply = 0;
        std::shared_ptr<Reply> so_far;
        std::size_t bytes_in_sentences = 0;
        /** Whether a host has that reply's line. */
        bool sent = false;
        /** Those of the reply that may yet be run. */
        std::optional<TalkActions> offered;
    };

    Conversation* find(Id talk);
    Conversation* speaking(Id reply);
    void send_opening(Id talk, Conversation& conversation);
    void perform(Id reply, const std::string& action, const Arguments& arguments);
    void say_written_line(Conversation& conversation);
    void add_token(Conversation& conversation, const std::string& text);
    /** It must be the next part of the reply's text. */
    void add_sentence(Conversation& conversation, const std::string& sentence);
    void finish(Conversation& conversation, Reply::Status status);

    Link& link_;
    Events& events_;
    std::map<Id, Conversation> open_;
};

}  // namespace tickmind
