#include "dialogue/exchange.h"

#include "data_files.h"
#include "dialogue/moderation.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t look_back_chars = 60; // for a listed phrase that began before the new words

// Without what may turn into a stop word.
std::string_view before_any_begun(const Texts &stops, std::string_view text) {
    size_t held = 0;
    for (const std::string &stop : stops) {
        for (size_t size = 1; size < stop.size() && size <= text.size(); ++size) {
            held = ends_with(text, std::string_view(stop).substr(0, size)) ? std::max(held, size) : held;
        }
    }
    return text.substr(0, text.size() - held);
}

} // namespace

Exchange::Exchange(const Services &services, const std::string &id, Input input)
    : reply(services.outbox, id), services_(services), input_(std::make_shared<const Input>(std::move(input))) {}

void Exchange::begin(std::optional<Query> query) {
    if (query) {
        const auto take_found = [this](const Found &found) {
            found_ = found;
            speak_if_ready();
        };
        services_.search.search(std::move(*query), take_found, cancellation_);
    } else {
        found_.emplace();
    }
    const auto call = std::make_shared<std::optional<Call>>(); // none for a line that is blocked
    const auto understand = [input = input_, call](Model &model) {
        const Scene &scene = input->scene;
        if (!input->is_moderated || !is_offensive(model, input->unchecked)) {
            *call = scene.offer.actions.empty() ? Call() : model.understand(scene.offer, scene.line);
        }
    };
    const auto done = [this, call](const std::optional<Error> &error) {
        if (error) {
            fail(*error);
        } else if (*call) {
            take_call(**call);
        } else {
            stage = Stage::blocked_line;
        }
    };
    services_.model.post(Priority::reply, understand, done, cancellation_);
}

void Exchange::take_call(const Call &call) {
    has_passed_check = true;
    call_ = call;
    const Action *action = call.action ? &input_->scene.offer.actions[*call.action] : nullptr;
    if (action != nullptr && action->is_run && call.obstacle == Call::Obstacle::none) {
        is_result_due = true;
        reply.action = action->id;
        reply.arguments = call.arguments;
        services_.outbox.send("call", {{"id", reply.id}, {"action", reply.action}, {"arguments", reply.arguments}});
    } else {
        take_outcome({});
    }
}

void Exchange::take_outcome(const Scene::Outcome &outcome) {
    outcome_ = outcome;
    is_result_due = false;
    if (outcome.has_failed) {
        reply.action = nullptr;
        reply.arguments = Json::object();
    } else if (!outcome.result.empty()) {
        reply.result = outcome.result;
    }
    speak_if_ready();
}

void Exchange::speak_if_ready() {
    if (!call_ || !found_ || !outcome_) {
        return;
    }
    const bool has_happened = outcome_->has_failed || !outcome_->result.empty();
    const Found found = has_happened ? Found() : *found_; // what has happened is all that she has to tell
    for (const Passage &passage : found.lore) {
        if (!is_among(passage.source, reply.sources)) {
            reply.sources.push_back(passage.source);
        }
    }
    Sampling sampling = input_->sampling;
    if (!input_->has_temperature && (!outcome_->result.empty() || !found.lore.empty() || !found.memories.empty())) {
        sampling.temperature = tuned("reply/factual_temperature");
    }
    const Say say = [this, &session = services_.session, cancellation = cancellation_](const std::string &piece) {
        const auto take = [this, piece] {
            generated_ += piece;
            take_words(false);
        };
        session.post(Priority::setup, take, cancellation);
    };
    const Speech speech = input_->scene.to_speak(sampling, found, *call_, *outcome_);
    const auto done = [this](const std::optional<Error> &error) { error ? fail(*error) : take_words(true); };
    services_.model.post(
        Priority::reply, [speech, say](Model &model) { model.speak(speech, say); }, done, cancellation_);
}

void Exchange::take_words(bool is_whole) {
    std::string_view ready = generated_;
    for (const std::string &stop : input_->stops) {
        ready = ready.substr(0, generated_.find(stop));
    }
    is_whole = is_whole || ready.size() < generated_.size();
    ready = right_stripped(is_whole ? ready : before_any_begun(input_->stops, ready));
    const size_t shown = reply.text().size();
    if (ready.size() > shown) {
        const size_t space = ready.rfind(' ', shown - last_chars(reply.text(), look_back_chars).size());
        if (input_->is_moderated && is_listed(ready.substr(space == std::string_view::npos ? 0 : space), true)) {
            stage = Stage::blocked_reply;
            return;
        }
        // An action that the client does not run counts only once the character speaks to it.
        if (call_->action && call_->obstacle == Call::Obstacle::none && !outcome_->has_failed) {
            reply.action = input_->scene.offer.actions[*call_->action].id;
            reply.arguments = call_->arguments;
        }
        reply.add(std::string(ready.substr(shown)));
    }
    if (is_whole) {
        stage = reply.text().empty() ? Stage::no_reply : Stage::spoken;
    }
}

// A model that has not loaded has been reported already. With no verdict on the line, the lists' word stands.
void Exchange::fail(const Error &error) {
    if (services_.model.is_ready() && services_.model.takes_work()) {
        services_.outbox.send_error(error);
    }
    stage = awaits_verdict_on_listed_word() ? Stage::blocked_line : Stage::no_reply;
}

bool Exchange::awaits_verdict_on_listed_word() const {
    return input_->is_moderated && !has_passed_check && is_listed(input_->unchecked, true);
}

} // namespace tickmind
