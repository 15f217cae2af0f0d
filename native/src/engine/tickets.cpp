#include "engine/tickets.h"

namespace tickmind {
namespace {

constexpr size_t max_tickets = 10'000;

} // namespace

void Tickets::open(const std::string &id, Ticket ticket) {
    checks::room(by_id_.size(), max_tickets, "open tickets");
    queue_.add(ticket.lookup, ticket.cell, Need::ticket, ticket.deadline_s, ticket.deadline_s);
    ids_by_cell_[{ticket.lookup.get(), ticket.cell.key()}].insert(id);
    ids_by_deadline_.emplace(ticket.deadline_s, id);
    by_id_.emplace(id, std::move(ticket));
}

void Tickets::cancel(const std::string &id) {
    const auto entry = by_id_.extract(id);
    if (!entry) {
        return;
    }
    const Ticket &ticket = entry.mapped();
    const auto others = ids_by_cell_.find({ticket.lookup.get(), ticket.cell.key()});
    others->second.erase(id);
    if (others->second.empty()) {
        ids_by_cell_.erase(others);
        queue_.withdraw(*ticket.lookup, ticket.cell);
    }
    ids_by_deadline_.erase({ticket.deadline_s, id});
}

void Tickets::settle(const Lookup &lookup, const Cell &cell, const ModelAnswer *answer, const std::string &model) {
    const auto found = ids_by_cell_.find({&lookup, cell.key()});
    for (const std::string &id : found == ids_by_cell_.end() ? std::set<std::string>() : found->second) {
        if (answer == nullptr) {
            send(id, "failed");
        } else {
            const Answer own = restricted(*answer, by_id_.at(id).allowed, "model");
            send(id, "ready", answer_message(*lookup.decision, own, model));
        }
    }
}

void Tickets::expire(double now_s) {
    while (!ids_by_deadline_.empty() && ids_by_deadline_.begin()->first < now_s) {
        send(std::string(ids_by_deadline_.begin()->second), "stale");
    }
}

void Tickets::fail_all() {
    while (!by_id_.empty()) {
        send(std::string(by_id_.begin()->first), "failed");
    }
}

void Tickets::send(const std::string &id, const std::string &status, const Json &answer) {
    cancel(id);
    outbox_.send("answer", {{"id", id}, {"status", status}, {"answer", answer}});
}

} // namespace tickmind
