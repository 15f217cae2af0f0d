#include "dialogue/conversation.h"

#include "data_files.h"
#include "dialogue/moderation.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_line_chars = 2000;
constexpr size_t max_lines = 10'000;
constexpr size_t max_stops = 16;
constexpr size_t max_unchecked = 8;
constexpr size_t max_called = 16;
constexpr int64_t largest_seed = (int64_t{1} << 31U) - 1;

std::string optional_text(const Fields &message, const std::string &key) {
    const std::string text(stripped(checks::any_text(message.get(key, ""), key)));
    return text.empty() ? text : checks::text(text, key);
}

Texts stops_in(const Fields &message) {
    Texts stops;
    const Json given = message.get("stop", Json::array());
    for (const Json &stop : checks::items(given, "stop", max_stops)) {
        stops.push_back(checks::any_text(stop, "each stop"));
    }
    if (is_among("", stops)) {
        throw Error("each stop must be a text that is not empty");
    }
    return stops;
}

} // namespace

Conversation::Conversation(const Services &services, const Fields &message)
    : services_(services), id_(message["talk"]), character_(stripped(checks::text(message["persona"], "persona"))),
      lore_(std::make_shared<const Lore>(message.get("lore", Json::array()), message.get("lore_files", Json::array()),
                                         services.search.lore_folder())),
      lines_{checks::texts(message.get("lines", Json::array()), "lines", max_lines)},
      deflections_{checks::texts(message.get("deflections", wording("scene/deflections")), "deflections", max_lines)},
      is_moderated_(checks::flag(message.get("moderation", true), "moderation")),
      history_(checks::count(message.get("window", thresholds("reply/window")), "window", 64, 1'000'000),
               message.get("memory", nullptr)) {
    // Fillers are for a model that is off the device, and this one never is.
    checks::texts(message.get("fillers", Json::array()), "fillers", max_lines);
    checks::flag(message.get("on_device", false), "on_device");
    const std::string world = optional_text(message, "world");
    persona_ = world.empty() ? character_ : world + "\n\n" + character_;
    random_.seed(static_cast<uint32_t>(std::stoull(digest(persona_))));
    index_past();
}

Conversation::~Conversation() {
    reading_ahead_.cancel();
    if (summarising_) {
        summarising_->cancel();
    }
}

void Conversation::say(const Fields &message) {
    Exchange::Input input = read_input(message);
    cancel_reply();
    make_room();
    input.scene.offer.history = history_.turns();
    const std::string line = input.scene.line;
    std::optional<Query> search = query(line);
    history_.add({"user", line});
    unchecked_.push_back(line);
    if (unchecked_.size() > max_unchecked) {
        history_.redact(unchecked_.size() - 1, unchecked_.size());
        unchecked_.erase(unchecked_.begin());
    }
    input.unchecked = joined(unchecked_, " ");
    exchange_ = std::make_unique<Exchange>(services_, message["id"], std::move(input));

    // With lines of the writer's, the player is not kept waiting for a model that loads.
    const ModelClient &model = services_.model;
    const bool has_model = model.takes_work() && (model.is_ready() || lines_.texts.empty());
    if (is_moderated_ && is_listed(line, !has_model)) {
        exchange_->stage = Exchange::Stage::listed_line;
    } else if (has_model) {
        exchange_->begin(std::move(search));
    } else {
        exchange_->stage = Exchange::Stage::no_reply;
    }
}

Exchange::Input Conversation::read_input(const Fields &message) {
    const std::string text = checks::any_text(message["text"], "the player's line");
    const std::string_view line = stripped(first_chars(text, max_line_chars));
    const Sampling sampling{
        static_cast<size_t>(
            checks::count(message.get("max_tokens", thresholds("reply/max_tokens")), "max_tokens", 1, 8192)),
        checks::number(message.get("temperature", tuned("reply/temperature")), "temperature", 0, 2),
        checks::number(message.get("top_p", tuned("reply/top_p")), "top_p", 1e-6, 1),
        static_cast<uint32_t>(checks::count(message.get("seed", random_() >> 1U), "seed", 0, largest_seed))};
    const Texts stops = stops_in(message);
    // These two choose between models, and there is only one.
    checks::flag(message.get("hard", false), "hard");
    checks::number(message.get("within", 0), "within", 0);
    std::vector<Action> actions = read_actions(message.get("actions", Json::object()));
    context_ = optional_text(message, "context");
    actions_ = std::move(actions);
    return {scene(line.empty() ? "..." : std::string(line)),
            sampling,
            message.has("temperature"),
            stops,
            is_moderated_,
            ""};
}

void Conversation::note(const std::string &event) {
    add_note(event);
    send_memory();
}

void Conversation::add_note(const std::string &event) {
    history_.add({"note", std::string(first_chars(event, max_message_chars))});
    make_room();
}

void Conversation::warm(const Fields &message) {
    actions_ = read_actions(message.get("actions", Json::object()));
    context_ = optional_text(message, "context");
    read_ahead();
}

void Conversation::cancel(const std::string &id) {
    if (exchange_ && exchange_->reply.id == id) {
        cancel_reply();
    }
}

void Conversation::end(Conversation *successor) {
    has_ended_ = true;
    cancel_reply();
    if (successor != nullptr) {
        successor->called_ = called_;
    }
}

void Conversation::cancel_reply() {
    reading_ahead_.cancel();
    if (exchange_) {
        if (exchange_->awaits_verdict_on_listed_word()) {
            redact_last_line();
        }
        end_reply("cancelled", exchange_->reply.text().empty() ? Json() : Json("model"), "");
    }
}

void Conversation::redact_last_line() {
    history_.redact(0, 1);
    unchecked_.pop_back();
}

// What has been done is remembered, even if the reply has been cancelled meanwhile.
void Conversation::take_result(const Fields &message) {
    const std::string id = message["id"];
    const bool has_failed = checks::flag(message.get("failed", false), "failed");
    const std::string text = has_failed ? "" : checks::any_text(message.get("text", ""), "text");
    const std::string result(first_chars(stripped(text), max_message_chars));
    const bool is_current = exchange_ && exchange_->reply.id == id && exchange_->is_result_due;
    const auto earlier = std::find(called_.begin(), called_.end(), id);
    if (is_current) {
        exchange_->take_outcome({result, has_failed});
    } else if (earlier != called_.end()) {
        called_.erase(earlier);
    } else {
        return;
    }
    if (!result.empty()) {
        add_note(result);
    }
    send_memory(id);
}

void Conversation::advance() {
    if (!exchange_ || exchange_->stage == Exchange::Stage::under_way) {
        return;
    }
    const std::string gap = exchange_->reply.text().empty() ? "" : "... ";
    if (exchange_->stage == Exchange::Stage::blocked_line) {
        history_.redact(0, std::exchange(unchecked_, {}).size());
    } else if (exchange_->stage == Exchange::Stage::listed_line) {
        redact_last_line();
    }
    if (exchange_->stage == Exchange::Stage::spoken) {
        end_reply("done", "model", "");
    } else if (exchange_->stage == Exchange::Stage::no_reply) {
        unchecked_.clear();
        end_reply("done", "writer", gap + lines_.next());
    } else {
        end_reply("done", "moderation", gap + deflections_.next());
    }
    if (const size_t falling = history_.falling(1); falling > 0 && !summarising_) {
        sum_up_in_background(falling);
    } else if (!summarising_) {
        read_ahead();
    }
}

void Conversation::end_reply(const std::string &status, const Json &source, const std::string &last_words) {
    const std::unique_ptr<Exchange> exchange = std::move(exchange_);
    Reply &reply = exchange->reply;
    reply.end(status, source, last_words);
    if (exchange->has_passed_check || !is_moderated_) {
        unchecked_.clear();
    }
    if (exchange->is_result_due) {
        called_.insert(called_.begin(), reply.id);
        called_.resize(std::min(called_.size(), max_called));
    }
    if (!reply.text().empty()) {
        history_.add({"assistant", reply.text(), reply.action.is_null() ? "" : reply.action.get<std::string>()});
    }
    send_memory(); // first, since a game may save as soon as the reply is over
    reply.send_said();
}

void Conversation::send_memory(const Json &settled) const {
    if (!has_ended_) {
        services_.outbox.send("memory", {{"talk", id_}, {"memory", history_.save()}, {"settled", settled}},
                              settled.is_null() ? "memory " + id_ : "");
    }
}

Scene Conversation::scene(const std::string &line) const {
    return {persona_, !lore_->documents.empty(), {character_, actions_, context_, history_.turns()}, line};
}

std::optional<Query> Conversation::query(const std::string &line) const {
    if ((lore_->documents.empty() && history_.past().empty()) || !services_.model.takes_work()) {
        return std::nullopt;
    }
    return Query{lore_, id_, history_.past(), line, history_.last_exchange()};
}

void Conversation::index_past() {
    if (std::optional<Query> all = query("")) {
        services_.search.index(std::move(*all));
    }
}

// For when the model has no pause in which to sum up.
void Conversation::make_room() {
    if (const size_t falling = history_.falling(2); falling > 0) {
        if (summarising_) {
            std::exchange(summarising_, std::nullopt)->cancel();
        }
        history_.sum_up(falling, std::nullopt);
    }
}

void Conversation::sum_up_in_background(size_t falling) {
    if (!services_.model.takes_work()) {
        return;
    }
    const auto summary = std::make_shared<std::optional<std::string>>();
    const auto write = [speech = history_.to_sum_up(falling), summary](Model &model) {
        model.speak(speech, [&](const std::string &text) { *summary = text; });
    };
    const auto done = [this, falling, summary](const std::optional<Error> & /*error*/) {
        summarising_.reset();
        history_.sum_up(falling, *summary);
        index_past();
        read_ahead();
    };
    services_.model.post(Priority::background, write, done, summarising_.emplace());
}

// Up to where the player's next line will begin, on the guess that the context stays the same.
void Conversation::read_ahead() {
    std::exchange(reading_ahead_, {}).cancel();
    if (exchange_ || !services_.model.takes_work() || services_.model.throttle != ThrottleStep::full) {
        return;
    }
    const auto read = [ahead = scene(""), is_moderated = is_moderated_](Model &model) {
        if (is_moderated) {
            prepare_moderation(model);
        }
        model.read_ahead(ahead.to_read_ahead(), ahead.offer);
    };
    // A fault will show in the reply.
    services_.model.post(Priority::miss, read, [](const std::optional<Error> &) {}, reading_ahead_);
}

} // namespace tickmind
