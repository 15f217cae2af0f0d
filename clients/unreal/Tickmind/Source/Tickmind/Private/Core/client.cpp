#include "TickmindCore/client.h"

#include "conversations.h"
#include "explain.h"
#include "launcher.h"
#include "rank.h"
#include "tickets.h"

namespace tickmind {
namespace {

double usable_s(double dt_s) { return std::isfinite(dt_s) && dt_s > 0 ? dt_s : 0; }

}  // namespace

/** The parts, and which of them gets which message from the link. */
struct Client::Parts final : Link::Reader {
    Parts(std::unique_ptr<Transport> transport, std::unique_ptr<Process> process)
        : link(std::move(transport), *this, events), launcher(std::move(process), link, events) {}

    void on_connected() override {
        send_throttle();
        decisions.on_connected();
        conversations.on_connected();
        events.push([](Listener& listener) { listener.on_connection(true); });
    }

    void on_message(const std::string& type, Json message) override {
        if (type == "policy" || type == "cells" || type == "student" || type == "rules") {
            return decisions.on_message(type, message);
        }
        if (type == "answer") return tickets.on_answer(message);
        if (type == "filler" || type == "token" || type == "said") return conversations.on_words(type, message);
        if (type == "call") return conversations.on_call(message);
        if (type == "memory") return conversations.on_memory(message);
        if (type == "status") return on_status(message);
        if (type == "error") return on_error(message);
    }

    void on_lost() override {
        events.push([](Listener& listener) { listener.on_connection(false); });
        last_status.clear();
        tickets.on_lost();
        conversations.on_lost();
    }

    void on_failed(const std::string& cause) override {
        if (std::exchange(last_status, cause) == cause) return;
        ModelStatus status;
        status.status = "unavailable";
        status.error = cause;
        set_model_status(std::move(status));
    }

    void set_model_status(ModelStatus changed) {
        events.push([status = std::move(changed)](Listener& listener) { listener.on_model_status(status); });
    }

    void on_status(Json message) {
        const std::string json = message.dump();
        if (std::exchange(last_status, json) == json) return;
        const auto text = [&](const char* key) { return message[key].text_or_empty(); };
        const double progress = message["progress"].number().value_or(0);
        const ModelStatus status{text("model"), text("status"), text("stage"), text("error"), text("notice"), progress};
        tickets.on_model(status.status == "ready");
        set_model_status(status);
    }

    void on_error(Json message) {
        events.warn("the host refused: " + message["message"].text_or_empty());
        tickets.on_refused(read_id(message["id"]));
        conversations.on_refused(read_id(message["id"]));
    }

    void send_throttle() {
        if (!throttle_level.empty()) link.send("throttle", Fields().text("level", throttle_level));
    }

    Events events;
    Link link;
    Launcher launcher;
    Decisions decisions{link, events};
    Tickets tickets{decisions, link, events};
    Conversations conversations{link, events};
    std::string throttle_level, last_status;
    Id last_id = 0;
    double now_s = 0, game_s = 0;
    bool updating = false;
};

Client::Client(std::unique_ptr<Transport> transport, std::unique_ptr<Process> process)
    : parts_(std::make_unique<Parts>(std::move(transport), std::move(process))) {}

Client::~Client() = default;

void Client::update(double game_dt_s, double real_dt_s, Listener& listener) {
    Parts& parts = *parts_;
    if (std::exchange(parts.updating, true)) return;
    parts.now_s += usable_s(real_dt_s);
    parts.game_s += usable_s(game_dt_s);
    parts.tickets.advance(parts.game_s, parts.now_s);
    parts.conversations.update();
    parts.link.update(parts.now_s, usable_s(game_dt_s));
    parts.launcher.update(parts.now_s);
    parts.decisions.update(parts.now_s);
    parts.events.deliver(listener);
    parts.tickets.deliver(listener);
    parts.updating = false;
}

void Client::connect(std::string_view url, std::string_view token) {
    disconnect();
    parts_->link.connect(url, token);
}

void Client::start_server(ServerCommand server) {
    disconnect();
    parts_->launcher.start(std::move(server));
}

void Client::load_model(NativeLibrary library, ModelOptions model) {
    disconnect();
    parts_->link.use(std::make_unique<NativeHost>(std::move(library), std::move(model)));
}

void Client::disconnect() {
    const bool had_status = !std::exchange(parts_->last_status, {}).empty();
    parts_->launcher.stop();
    if (had_status) parts_->set_model_status({});
}

bool Client::connected() const { return parts_->link.connected(); }

std::optional<std::string> Client::load_policy(std::string_view json, std::string& error) {
    return parts_->decisions.load(json, error);
}

void Client::follow(std::string_view decision) { parts_->decisions.follow(decision, ""); }
void Client::define(std::string_view decision, std::string_view toml) { parts_->decisions.follow(decision, toml); }

Answer Client::decide(std::string_view decision, const State& state, const Texts* allowed, Id agent, double hold_s,
                      bool vary) {
    Answer answer;
    Decisions::Entry* entry = parts_->decisions.find(decision);
    if (!entry) return answer;
    const Request request = parts_->decisions.check(*entry, state, allowed);
    entry->policy->decide(request, parts_->now_s, answer);
    if (vary) entry->variation.vary(decision, agent, request.cell, answer);
    if (hold_s > 0) entry->holds.keep(entry->policy->decision, agent, request.mask, hold_s, parts_->game_s, answer);
    entry->count(answer.source);
    return answer;
}

std::optional<std::size_t> Client::choose(std::string_view decision, const State& state,
                                          const std::vector<State>& candidates, std::string_view prefer,
                                          const Texts* allowed) {
    Decisions::Entry* entry = parts_->decisions.find(decision);
    if (!entry) return std::nullopt;
    const auto action = entry->policy->decision.action(prefer);
    if (!action) {
        const std::string warning = std::string(decision) + ": prefer must be an action; got " + json_text(prefer);
        if (parts_->events.first_about(warning)) parts_->events.warn(warning);
        return std::nullopt;
    }
    std::vector<Rank> ranks;
    for (const State& candidate : candidates) {
        State merged = state;
        const Request request = parts_->decisions.check(*entry, merged.merge(candidate), allowed);
        Answer answer;
        entry->policy->decide(request, parts_->now_s, answer);
        entry->count(answer.source);
        ranks.push_back(rank_candidate(entry->policy->decision, merged, request, answer, *action));
    }
    if (ranks.empty()) return std::nullopt;
    return static_cast<std::size_t>(std::min_element(ranks.begin(), ranks.end()) - ranks.begin());
}

std::optional<Explanation> Client::explain(std::string_view decision, const State& state, const Texts* allowed) {
    Decisions::Entry* entry = parts_->decisions.find(decision);
    if (!entry) return std::nullopt;
    return explain_request(*entry->policy, entry->policy->request(state, allowed));
}

Stats Client::stats(std::string_view decision) const {
    Stats counts = parts_->decisions.stats(decision);
    counts.time_s = parts_->game_s;
    counts.tickets = parts_->tickets.stats();
    return counts;
}

Id Client::ask(std::string_view decision, const State& state, double within_s, Id agent, const Texts* allowed) {
    return parts_->tickets.ask(++parts_->last_id, decision, state, within_s, agent, allowed);
}

void Client::cancel(Id id) {
    parts_->tickets.cancel(id);
    parts_->conversations.cancel(id);
}

void Client::expect(std::string_view decision, const State& state, double within_s, double likelihood) {
    parts_->tickets.expect(decision, state, within_s, likelihood);
}

void Client::prepare(std::string_view decision, std::optional<int> max_cells) {
    parts_->decisions.prepare(decision, max_cells);
}

void Client::throttle(std::string_view level) {
    parts_->throttle_level = level;
    parts_->send_throttle();
}

Id Client::talk(Character character) {
    const Id id = ++parts_->last_id;
    parts_->conversations.open(id, std::move(character));
    return id;
}

Id Client::say(Id talk, const Line& line) {
    const Id id = ++parts_->last_id;
    return parts_->conversations.say(talk, id, line) ? id : 0;
}

void Client::note(Id talk, std::string_view text) { parts_->conversations.note(talk, text); }

void Client::warm(Id talk, std::string_view context, const TalkActions& actions) {
    parts_->conversations.warm(talk, context, actions);
}

std::string Client::memory(Id talk) const { return parts_->conversations.memory(talk); }
void Client::end(Id talk) { parts_->conversations.end(talk); }

}  // namespace tickmind
