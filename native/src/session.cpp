#include "session.h"

#include "text/text.h"

namespace tickmind {
namespace {

constexpr int protocol = 1;
constexpr size_t max_conversations = 256;
constexpr size_t max_id_chars = 256;
constexpr int max_threads = 256;
constexpr std::chrono::seconds status_interval(3);

const std::map<std::string, Texts> &fields_by_type() {
    static const auto &fields = *new std::map<std::string, Texts>{
        {"define", {"definition", "toml", "decision"}},
        {"follow", {"decision"}},
        {"decide", {"id", "decision", "questions"}},
        {"report", {"decision", "misses", "calls", "sample"}},
        {"ask", {"id", "decision", "within", "allowed", "state", "cell", "texts"}},
        {"expect", {"decision", "within", "likelihood", "state", "cell", "texts"}},
        {"prepare", {"decision", "max_cells"}},
        {"cancel", {"id"}},
        {"tick", {"dt"}},
        {"throttle", {"level"}},
        {"talk",
         {"talk", "persona", "memory", "world", "lore", "lore_files", "lines", "fillers", "deflections", "moderation",
          "window", "on_device"}},
        {"say",
         {"id", "talk", "text", "context", "actions", "max_tokens", "temperature", "top_p", "seed", "stop", "hard",
          "within"}},
        {"result", {"id", "text", "failed"}},
        {"note", {"talk", "text"}},
        {"warm", {"talk", "context", "actions"}},
        {"end", {"talk"}},
    };
    return fields;
}

bool is_id(const Json &value) {
    return value.is_string() && char_count(value.get<std::string>()) <= max_id_chars;
}

void check_fields(const Fields &message) {
    const auto found = fields_by_type().find(checks::any_text(message["type"], "type"));
    if (found == fields_by_type().end()) {
        throw Error("there is no message of the type " + shown(message["type"]));
    }
    Texts known = found->second;
    for (const std::string key : {"id", "talk"}) {
        if (is_among(key, known) && !is_id(message[key])) {
            throw Error(key + " must be a text of at most 256 characters; got " + shown(message[key]));
        }
    }
    known.emplace_back("type");
    message.allow_only(known);
}

// One for each core, where each runs two threads. That leaves the game half of them.
int usual_threads() {
    return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2, 1, 8);
}

std::filesystem::path path_in(const Fields &options, const std::string &key) {
    return std::filesystem::u8path(checks::text(options[key], key));
}

} // namespace

void Session::open(const std::string &options) {
    services_.outbox.send("hello",
                          {{"protocol", protocol}, {"version", TICKMIND_VERSION}, {"decisions", Json::array()}});
    try {
        const Json given = within("the options", [&] { return parse_json(options); });
        const Fields fields(given, "the object of options", {"model", "threads", "store"});
        const std::filesystem::path model = path_in(fields, "model");
        services_.search.set_folder(model.parent_path());
        const auto threads = checks::count(fields.get("threads", usual_threads()), "threads", 1, max_threads);
        if (fields.has("store")) {
            decisions_.open_store(path_in(fields, "store"), fingerprint_of(model));
        }
        services_.model.load(model, static_cast<int>(threads));
    } catch (...) {
        services_.model.fail(current_error());
    }
}

void Session::receive(const std::string &frame) {
    Json message;
    try {
        message = within("the message", [&] { return parse_json(frame); });
        take(Fields(message, "the message"));
    } catch (...) {
        const Json id = message.is_object() ? message.value("id", Json()) : id_in(frame);
        services_.outbox.send_error(current_error(), is_id(id) ? id : Json());
    }
}

void Session::take(const Fields &message) {
    check_fields(message);
    const std::string type = message["type"];
    if (type == "tick") {
        decisions_.pass_time(checks::number(message["dt"], "dt", 0, 1e9));
        has_ticked_ = true;
    } else if (type == "define") {
        decisions_.define(message);
    } else if (type == "follow") {
        decisions_.follow(message);
    } else if (type == "decide") {
        decisions_.decide(message);
    } else if (type == "report") {
        decisions_.report(message);
    } else if (type == "ask") {
        cancel(message["id"]);
        decisions_.ask(message);
    } else if (type == "expect") {
        decisions_.expect(message);
    } else if (type == "prepare") {
        decisions_.prepare(message);
    } else if (type == "cancel") {
        cancel(message["id"]);
    } else if (type == "throttle") {
        services_.model.throttle = read_throttle_level(message["level"]);
    } else if (type == "talk") {
        talk(message);
    } else if (type == "say") {
        cancel(message["id"]);
        conversation_of(message).say(message);
    } else if (type == "result") {
        for (const auto &entry : conversations_) {
            entry.second->take_result(message);
        }
    } else if (type == "note") {
        conversation_of(message).note(checks::text(message["text"], "a note"));
    } else if (type == "warm") {
        conversation_of(message).warm(message);
    } else {
        end(message["talk"], nullptr);
    }
}

void Session::talk(const Fields &message) {
    const std::string id = message["talk"];
    checks::room(conversations_.size() - conversations_.count(id), max_conversations, "conversations");
    auto conversation = std::make_unique<Conversation>(services_, message);
    end(id, conversation.get());
    conversations_[id] = std::move(conversation);
}

void Session::end(const std::string &talk, Conversation *successor) {
    if (const auto entry = conversations_.extract(talk)) {
        entry.mapped()->end(successor);
    }
}

void Session::cancel(const std::string &id) {
    decisions_.cancel(id);
    for (const auto &entry : conversations_) {
        entry.second->cancel(id);
    }
}

Conversation &Session::conversation_of(const Fields &message) {
    const auto found = conversations_.find(message["talk"]);
    if (found == conversations_.end()) {
        throw Error("there is no conversation " + shown(message["talk"]) + "; open it with a message of the type talk",
                    Status::not_found);
    }
    return *found->second;
}

void Session::advance() {
    const Clock::time_point now = Clock::now();
    if (!has_ticked_) {
        decisions_.pass_time(std::chrono::duration<double>(now - advanced_at_).count());
    }
    advanced_at_ = now;
    for (const auto &entry : conversations_) {
        entry.second->advance();
    }
    decisions_.advance();
    if (now - status_sent_at_ > status_interval && services_.outbox.unread_bytes() == 0) {
        status_sent_at_ = now;
        services_.model.send_status();
    }
}

} // namespace tickmind
