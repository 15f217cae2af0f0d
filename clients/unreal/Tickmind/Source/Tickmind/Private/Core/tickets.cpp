#include "tickets.h"

namespace tickmind {
namespace {

constexpr std::size_t most_tickets = 10'000;
constexpr double longest_wait_s = 1e9;  // JSON has no infinity
// Agents expect the same in every frame. To send each would use up the rate limit that tickets and dialogue share.
constexpr double expecting_s = 0.25;
constexpr std::size_t most_expected = 256;

double bounded_s(double within_s) { return within_s > 0 ? std::fmin(within_s, longest_wait_s) : 0; }

/** What `ask` and `expect` have in common. */
Fields subject_of(const Decision& decision, const State& state, Cell cell) {
    Fields fields;
    fields.text("decision", decision.name);
    if (decision.has_text) fields.texts("texts", decision.texts(state));
    return fields.text("cell", std::to_string(cell));
}

}  // namespace

Id Tickets::ask(Id id, std::string_view decision, const State& state, double within_s, Id agent, const Texts* allowed) {
    Decisions::Entry* entry = decisions_.find(decision);
    const Request request = entry ? decisions_.check(*entry, state, allowed) : Request();
    const Policy* policy = entry && request.good() ? entry->policy.get() : nullptr;
    Fields fields = policy ? subject_of(policy->decision, state, request.cell) : Fields();
    if (policy && request.mask != policy->decision.all()) fields.texts("allowed", policy->decision.actions(request.mask));

    Ticket ticket{{agent, std::string(decision)}, fields.dump(), request.mask, game_s_ + bounded_s(within_s), {}, {}};
    if (const auto earlier = latest_.find(ticket.agent_key); earlier != latest_.end()) {
        const Id held = earlier->second;
        if (open_[held].request_key == ticket.request_key) return held;
        make_stale(held, open_[held]);
    }
    if (open_.size() >= most_tickets) {
        events_.warn("10,000 tickets are open, which is the limit; cancel some, or ask with a shorter `within`");
        ++ended_.failed;
        return 0;
    }

    if (!policy) {
        ticket.status = TicketStatus::Failed;
    } else if (policy->settle(request, ticket.answer)) {
        ticket.status = TicketStatus::Ready;
    } else if (policy->recall_baked(request, ticket.answer) && model_is_down_) {
        ticket.status = TicketStatus::Ready;
        expect(decision, state, within_s, 1);  // only a request shows the host that its model is back
    } else if (!link_.send("ask", fields.text("id", std::to_string(id)).number("within", bounded_s(within_s)))) {
        answer_from_baked(ticket);
    }
    if (agent && policy) latest_[ticket.agent_key] = id;
    open_.emplace(id, std::move(ticket));
    return id;
}

void Tickets::expect(std::string_view decision, const State& state, double within_s, double likelihood) {
    Decisions::Entry* entry = decisions_.find(decision);
    if (!entry) return;
    const Request request = decisions_.check(*entry, state, nullptr);
    if (Answer known; !request.good() || !link_.connected() || entry->policy->settle(request, known)) return;
    Fields fields = subject_of(entry->policy->decision, state, request.cell);
    std::string request_key = fields.dump();
    if (expected_.count(request_key)) return;
    if (expected_.size() >= most_expected) {
        const char* warning = "more than 256 cells are expected in a quarter of a second; the rest are dropped";
        if (events_.first_about(warning)) events_.warn(warning);
        return;
    }
    expected_.insert(std::move(request_key));
    fields.number("within", bounded_s(within_s)).number("likelihood", likelihood > 0 ? std::fmin(likelihood, 1) : 0);
    link_.send("expect", fields);
}

void Tickets::cancel(Id id) {
    const auto found = open_.find(id);
    if (found == open_.end()) return;
    withdraw(id, found->second);
    open_.erase(found);
    ++ended_.cancelled;
}

void Tickets::on_answer(Json message) {
    Ticket* ticket = waiting(read_id(message["id"]));
    if (!ticket) return;
    const std::string status = message["status"].text_or_empty();
    const Decision& decision = decisions_.find(ticket->agent_key.second)->policy->decision;
    Answer answer;
    const bool ready =
        status == "ready" && decision.read_answer(message["answer"], answer) && allows(ticket->mask, answer.index);
    if (!ready && status != "stale") return answer_from_baked(*ticket);
    ticket->answer = answer;
    ticket->status = ready ? TicketStatus::Ready : TicketStatus::Stale;
}

void Tickets::on_refused(Id id) {
    if (Ticket* ticket = waiting(id)) answer_from_baked(*ticket);
}

void Tickets::on_model(bool ready) {
    model_is_down_ = !ready;
    for (auto& [id, ticket] : open_) {
        if (ready || ticket.status || !ticket.answer.names) continue;
        withdraw(id, ticket);
        answer_from_baked(ticket);
    }
}

void Tickets::on_lost() {
    model_is_down_ = false;
    for (auto& entry : open_) {
        if (!entry.second.status) answer_from_baked(entry.second);
    }
}

void Tickets::advance(double game_s, double now_s) {
    if (now_s - expected_s_ >= expecting_s) {
        expected_s_ = now_s;
        expected_.clear();
    }
    game_s_ = game_s;
    for (auto& [id, ticket] : open_) {
        // A sum of frames may just overshoot a round deadline.
        if (!ticket.status && game_s_ > ticket.deadline_s + 1e-9) make_stale(id, ticket);
    }
}

void Tickets::deliver(Listener& listener) {
    std::vector<Id> over;
    for (const auto& [id, ticket] : open_) {
        if (ticket.status) over.push_back(id);
    }
    for (const Id id : over) {
        const auto taken = open_.extract(id);
        if (!taken) continue;  // an earlier handler has cancelled it
        const Ticket& ticket = taken.mapped();
        withdraw(id, ticket);
        if (ticket.status == TicketStatus::Ready) {
            ++ended_.taken;
            decisions_.find(ticket.agent_key.second)->count(ticket.answer.source);
        } else {
            ++(ticket.status == TicketStatus::Stale ? ended_.stale : ended_.failed);
        }
        listener.on_answered(id, *ticket.status, ticket.answer);
    }
}

Stats::Tickets Tickets::stats() const {
    Stats::Tickets counts = ended_;
    counts.open = static_cast<std::int64_t>(open_.size());
    return counts;
}

void Tickets::answer_from_baked(Ticket& ticket) {
    ticket.status = ticket.answer.names ? TicketStatus::Ready : TicketStatus::Failed;
}

void Tickets::make_stale(Id id, Ticket& ticket) {
    withdraw(id, ticket);
    ticket.status = TicketStatus::Stale;
    ticket.answer = {};
}

void Tickets::withdraw(Id id, const Ticket& ticket) {
    if (!ticket.status) link_.send("cancel", Fields().text("id", std::to_string(id)));
    const auto latest = latest_.find(ticket.agent_key);
    if (latest != latest_.end() && latest->second == id) latest_.erase(latest);
}

Tickets::Ticket* Tickets::waiting(Id id) {
    const auto found = open_.find(id);
    return found == open_.end() || found->second.status ? nullptr : &found->second;
}

}  // namespace tickmind
