#pragma once

#include <cstdint>

#include "TickmindCore/answer.h"
#include "TickmindCore/talk.h"

namespace tickmind {

/** Of a ticket, a conversation or a reply. A client never gives one twice, and 0 is none. */
using Id = std::int64_t;

enum class TicketStatus { Ready, Stale, Failed };

/** `Server` is a line that a started server wrote. */
enum class LogLevel { Server, Warning };

/** For a loading screen. */
struct ModelStatus {
    std::string model, status, stage, error;
    /** A sentence for the player, or empty. */
    std::string notice;
    double progress = 0;
};

/** Hears what has happened, only inside `Client::update`. It may call the client, but not destroy it. */
class Listener {
public:
    virtual ~Listener() = default;

    virtual void on_connection(bool /*connected*/) {}
    virtual void on_model_status(const ModelStatus&) {}
    /** Once for each ticket that was not cancelled. The answer is empty unless it is ready. */
    virtual void on_answered(Id /*ticket*/, TicketStatus, const Answer&) {}
    virtual void on_filler(Id /*reply*/, const std::string& /*text*/) {}
    virtual void on_token(Id /*reply*/, const std::string& /*text*/, const std::string& /*action*/) {}
    /** Each sentence once it is whole, for a voice or subtitles. The rest comes as one, before `on_said`. */
    virtual void on_sentence(Id /*reply*/, const std::string& /*text*/) {}
    /** Once for each reply. */
    virtual void on_said(Id /*reply*/, const Reply&) {}
    /** `Client::memory` has changed. For a whole reply, it does so before `on_said`. */
    virtual void on_memory(Id /*talk*/) {}
    virtual void on_log(LogLevel, const std::string& /*message*/) {}
};

}  // namespace tickmind
