#pragma once

#include <map>

#include "link.h"

namespace tickmind {

/** The game's conversations, which outlast connections. */
class Conversations {
public:
    Conversations(Link& link, Events& events) : link_(link), events_(events) {}

    bool open(Id talk, Character character);
    bool say(Id talk, Id reply, const Line& line);
    void note(Id talk, std::string_view text);
    void warm(Id talk, std::string_view context);
    std::string memory(Id talk) const;
    void end(Id talk);
    void cancel(Id reply);

    void on_connected();
    void on_memory(Json message);
    /** For a filler, a token or the whole reply. */
    void on_words(const std::string& type, Json message);
    void on_refused(Id reply);
    void on_lost();

private:
    struct Conversation {
        Character character;
        std::size_t turn = 0;
        std::deque<std::string> waiting_notes;
        /** The reply under way, or 0, and what it has said. */
        Id reply = 0;
        Reply so_far;
    };

    Conversation* find(Id talk);
    Conversation* speaking(Id reply);
    void send_opening(Id talk, Conversation& conversation);
    void say_written_line(Conversation& conversation);
    void add_token(Conversation& conversation, const std::string& text);
    void finish(Conversation& conversation, Reply::Status status);

    Link& link_;
    Events& events_;
    std::map<Id, Conversation> open_;
};

}  // namespace tickmind
