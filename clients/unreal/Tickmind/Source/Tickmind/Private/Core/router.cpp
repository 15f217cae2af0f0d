#include "TickmindCore/router.h"

namespace tickmind {

Id Router::route(Id id, Listener& agent) {
    if (id) agents_[id] = &agent;
    return id;
}

void Router::drop(Id id) {
    if (!agents_.erase(id)) return;
    client_.cancel(id);  // ids are never shared, so only one of these two applies
    client_.end(id);
}

void Router::drop_all(const Listener& agent) {
    std::vector<Id> its;
    for (const auto& [id, owner] : agents_) {
        if (owner == &agent) its.push_back(id);
    }
    for (const Id id : its) drop(id);
}

void Router::on_connection(bool connected) { game_.on_connection(connected); }
void Router::on_model_status(const ModelStatus& status) { game_.on_model_status(status); }
void Router::on_log(LogLevel level, const std::string& message) { game_.on_log(level, message); }

void Router::on_answered(Id ticket, TicketStatus status, const Answer& answer) {
    if (Listener* agent = take(ticket)) agent->on_answered(ticket, status, answer);
}

void Router::on_filler(Id reply, const std::string& text) {
    if (Listener* agent = find(reply)) agent->on_filler(reply, text);
}

void Router::on_token(Id reply, const std::string& text, const std::string& action) {
    if (Listener* agent = find(reply)) agent->on_token(reply, text, action);
}

void Router::on_sentence(Id reply, const std::string& text) {
    if (Listener* agent = find(reply)) agent->on_sentence(reply, text);
}

void Router::on_said(Id reply, const Reply& whole) {
    if (Listener* agent = take(reply)) agent->on_said(reply, whole);
}

void Router::on_memory(Id talk) {
    if (Listener* agent = find(talk)) agent->on_memory(talk);
}

Listener* Router::find(Id id) const {
    const auto found = agents_.find(id);
    return found == agents_.end() ? nullptr : found->second;
}

Listener* Router::take(Id id) {
    const auto taken = agents_.extract(id);
    return taken ? taken.mapped() : nullptr;
}

}  // namespace tickmind
