#include "tickets.h"

namespace tickmind {
namespace {

constexpr std::size_t most_tickets = 10'000;
constexpr double longest_wait_s = 86'400;
// Agents expect the same in every frame. To send each would use up the rate limit that tickets and dialogue share.
constexpr double expecting_s = 0.25;
constexpr std::size_t most_expected = 256;

}  // namespace

Id Tickets::ask(Id id, std::string_view decision, const State& state, double within_s, Id agent, const Texts* allowed) {
    std::optional<Fields> fields = request_fields(decision, state, allowed, true);
    if (!(within_s > 0)) {
        events_.warn(std::string(decision) + ": within must be above 0 seconds; got " + json_number(within_s));
        fields.reset();
    }
    Ticket ticket{{agent, std::string(decision)}, fields ? fields->dump() : "", game_s_ + within_s, {}, {}};
    if (const auto earlier = latest_.find(ticket.agent_key); earlier != latest_.end()) {
        const Id held = earlier->second;
        if (open_[held].request_key == ticket.request_key) return held;
        make_stale(held, open_[held]);
    }
    if (open_.size() >= most_tickets) {
        events_.warn("10,000 tickets are open, which is the limit; cancel some, or ask with a shorter `within`");
        return 0;
    }

    const Policy* policy = fields ? decisions_.find(decision) : nullptr;
    const Request request = policy ? policy->request(state, allowed) : Request();
    if (policy && policy->settle(request, ticket.answer)) {
        ticket.status = TicketStatus::Ready;
    } else if (policy && policy->recall_baked(request, ticket.answer) && model_is_down_) {
        ticket.status = TicketStatus::Ready;
        expect(decision, state, within_s, 1);  // only a request shows the server that its model is back
    } else {
        if (fields) fields->text("id", std::to_string(id)).number("within", std::fmin(within_s, longest_wait_s));
        if (!fields || !link_.send("ask", *fields)) answer_from_baked(ticket);
    }
    if (agent) latest_[ticket.agent_key] = id;
    open_.emplace(id, std::move(ticket));
    return id;
}

void Tickets::expect(std::string_view decision, const State& state, double within_s, double likelihood) {
    std::optional<Fields> fields = request_fields(decision, state, nullptr, false);
    if (!fields || !link_.connected()) return;
    const Policy* policy = decisions_.find(decision);
    if (Answer known; policy && policy->settle(policy->request(state, nullptr), known)) return;
    std::string request_key = fields->dump();
    if (expected_.count(request_key)) return;
    if (expected_.size() >= most_expected) {
        const char* warning = "more than 256 cells are expected in a quarter of a second; the rest are dropped";
        if (events_.first_about(warning)) events_.warn(warning);
        return;
    }
    expected_.insert(std::move(request_key));
    fields->number("within", within_s > 0 ? std::fmin(within_s, longest_wait_s) : 0).number("likelihood", likelihood);
    link_.send("expect", *fields);
}

std::optional<Fields> Tickets::request_fields(std::string_view decision, const State& state, const Texts* allowed,
                                              bool with_mask) {
    if (!decisions_.has(decision)) return std::nullopt;
    Fields fields;
    fields.text("decision", decision);
    const Policy* policy = decisions_.find(decision);
    if (!policy) {  // its definition is on the way, and the server can find the cell meanwhile
        if (allowed) fields.texts("allowed", *allowed);
        return fields.json("state", dump_state(state));
    }
    const Decision& known = policy->decision;
    const Request request = policy->request(state, allowed);
    if (!request.good()) {
        decisions_.warn_once(decision, request);
        return std::nullopt;
    }
    if (with_mask && request.mask != known.all()) fields.texts("allowed", known.actions(request.mask));
    if (known.has_text) fields.texts("texts", known.texts(state));
    return fields.text("cell", std::to_string(request.cell));
}

void Tickets::cancel(Id id) {
    const auto found = open_.find(id);
    if (found == open_.end()) return;
    withdraw(id, found->second);
    open_.erase(found);
}

void Tickets::on_answer(Json message) {
    Ticket* ticket = waiting(read_id(message["id"]));
    if (!ticket) return;
    const std::string status = message["status"].text_or_empty();
    const Policy* policy = decisions_.find(ticket->agent_key.second);
    Answer answer;
    const bool ready = status == "ready" && policy && policy->decision.read_answer(message["answer"], answer);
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

void Tickets::advance(double game_dt_s, double now_s) {
    if (now_s - expected_s_ >= expecting_s) {
        expected_s_ = now_s;
        expected_.clear();
    }
    game_s_ += game_dt_s;
    for (auto& [id, ticket] : open_) {
        if (!ticket.status && game_s_ > ticket.deadline_s) make_stale(id, ticket);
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
        withdraw(id, taken.mapped());
        listener.on_answered(id, *taken.mapped().status, taken.mapped().answer);
    }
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
