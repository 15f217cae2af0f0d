// The host's side of the protocol. All of it runs on one thread, which is not the game's.
#pragma once

#include "dialogue/conversation.h"
#include "engine/decisions.h"

namespace tickmind {

class Session {
public:
    explicit Session(const Services &services) : services_(services), decisions_(services.outbox, services.model) {}

    // With the options of `tickmind_open`.
    void open(const std::string &options);
    void receive(const std::string &frame);
    // Passes on what has happened since the last call.
    void advance();

private:
    using Clock = std::chrono::steady_clock;

    void take(const Fields &message);
    void talk(const Fields &message);
    void end(const std::string &talk, Conversation *successor);
    void cancel(const std::string &id);
    Conversation &conversation_of(const Fields &message);

    Services services_;
    Decisions decisions_;
    std::map<std::string, std::unique_ptr<Conversation>> conversations_;
    bool has_ticked_ = false; // until it has, game time is real time
    Clock::time_point advanced_at_ = Clock::now();
    Clock::time_point status_sent_at_ = Clock::now();
};

} // namespace tickmind
