#pragma once

#include <unordered_map>

#include "TickmindCore/client.h"

namespace tickmind {

/** A listener that hands each event to the agent that it is for. Agents come and go while the client stays. */
class TICKMIND_EXPORT Router final : public Listener {
public:
    /** `game` hears of the connection, the model and the log. */
    Router(Client& client, Listener& game) : client_(client), game_(game) {}

    /** Gives `agent` the events of a ticket, a conversation or a reply. Returns `id`. */
    Id route(Id id, Listener& agent);
    /** Cancels a ticket or a reply, or ends a conversation. Its agent hears no more of it. */
    void drop(Id id);
    /** Drops all that an agent has. Call it before the agent is destroyed. */
    void drop_all(const Listener& agent);

private:
    void on_connection(bool connected) override;
    void on_model_status(const ModelStatus& status) override;
    void on_answered(Id ticket, TicketStatus status, const Answer& answer) override;
    void on_filler(Id reply, const std::string& text) override;
    void on_token(Id reply, const std::string& text, const std::string& action) override;
    void on_sentence(Id reply, const std::string& text) override;
    void on_said(Id reply, const Reply& whole) override;
    void on_memory(Id talk) override;
    void on_log(LogLevel level, const std::string& message) override;

    Listener* find(Id id) const;
    /** For an id's last event. */
    Listener* take(Id id);

    Client& client_;
    Listener& game_;
    std::unordered_map<Id, Listener*> agents_;
};

}  // namespace tickmind
