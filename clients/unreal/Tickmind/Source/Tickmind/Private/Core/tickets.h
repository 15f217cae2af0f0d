#pragma once

#include <set>

#include "decisions.h"

namespace tickmind {

/** The requests that the game waits for. A ticket stays here until the game has heard how it ended. */
class Tickets {
public:
    Tickets(Decisions& decisions, Link& link, Events& events) : decisions_(decisions), link_(link), events_(events) {}

    /** Returns `id`, or the ticket that the agent keeps, or 0. */
    Id ask(Id id, std::string_view decision, const State& state, double within_s, Id agent, const Texts* allowed);
    void expect(std::string_view decision, const State& state, double within_s, double likelihood);
    void cancel(Id id);

    void on_answer(Json message);
    void on_refused(Id id);
    void on_model(bool ready);
    void on_lost();
    void advance(double game_s, double now_s);
    /** Tells of the tickets that are over by now. */
    void deliver(Listener& listener);
    Stats::Tickets stats() const;

private:
    using AgentKey = std::pair<Id, std::string>;

    struct Ticket {
        /** The agent and the decision. */
        AgentKey agent_key;
        /** The request as it is sent, to tell whether another is the same. */
        std::string request_key;
        Mask mask = 0;
        double deadline_s = 0;
        /** Nothing while the server has it. */
        std::optional<TicketStatus> status;
        /** While the server has it, the baked answer if there is one. */
        Answer answer;
    };

    void answer_from_baked(Ticket& ticket);
    void make_stale(Id id, Ticket& ticket);
    void withdraw(Id id, const Ticket& ticket);
    Ticket* waiting(Id id);

    Decisions& decisions_;
    Link& link_;
    Events& events_;
    std::map<Id, Ticket> open_;
    std::map<AgentKey, Id> latest_;
    /** The request keys that have been sent as `expect` since `expected_s_`, in real time. */
    std::set<std::string> expected_;
    Stats::Tickets ended_;
    double game_s_ = 0, expected_s_ = 0;
    bool model_is_down_ = false;
};

}  // namespace tickmind
