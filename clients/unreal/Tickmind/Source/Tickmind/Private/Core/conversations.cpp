#include "conversations.h"

namespace tickmind {
namespace {

constexpr std::size_t most_conversations = 256;
constexpr std::size_t most_waiting_notes = 256;
constexpr std::size_t most_reply_bytes = 1'000'000;

Fields about(Id talk) { return Fields().text("talk", std::to_string(talk)); }

Fields fields_of(Id talk, const Character& character) {
    Fields fields = about(talk);
    fields.text("persona", character.persona);
    fields.flag("moderation", character.moderation).flag("on_device", character.on_device);
    if (!character.world.empty()) fields.text("world", character.world);
    if (!character.lines.empty()) fields.texts("lines", character.lines);
    if (!character.fillers.empty()) fields.texts("fillers", character.fillers);
    if (!character.deflections.empty()) fields.texts("deflections", character.deflections);
    if (character.window) fields.whole("window", *character.window);
    if (!character.memory.empty()) fields.json("memory", character.memory);
    return fields;
}

Fields fields_of(Id talk, const Line& line) {
    Fields fields = about(talk), actions;
    fields.text("text", line.text).flag("hard", line.hard);
    for (const auto& [action, words] : line.actions) actions.text(action, words);
    if (!line.actions.empty()) fields.json("actions", actions.dump());
    if (!line.context.empty()) fields.text("context", line.context);
    if (!line.stop.empty()) fields.texts("stop", line.stop);
    if (line.max_tokens) fields.whole("max_tokens", *line.max_tokens);
    if (line.seed) fields.whole("seed", *line.seed);
    if (line.temperature) fields.number("temperature", *line.temperature);
    if (line.top_p) fields.number("top_p", *line.top_p);
    if (line.within_s) fields.number("within", *line.within_s);
    return fields;
}

}  // namespace

bool Conversations::open(Id talk, Character character) {
    if (open_.size() >= most_conversations) {
        events_.warn("256 conversations are open, which is the limit; end some");
        return false;
    }
    if (!character.memory.empty()) {
        const Document saved(character.memory);
        if (!saved.root().is_object()) {
            events_.warn("a character's memory must be the JSON that a conversation gave");
            return false;
        }
        character.memory = saved.root().dump();
    }
    Conversation& conversation = open_[talk];
    conversation.character = std::move(character);
    send_opening(talk, conversation);
    return true;
}

bool Conversations::say(Id talk, Id reply, const Line& line) {
    Conversation* conversation = find(talk);
    if (!conversation) return false;
    cancel(conversation->reply);
    conversation->reply = reply;
    if (!link_.send("say", fields_of(talk, line).text("id", std::to_string(reply)))) say_written_line(*conversation);
    return true;
}

void Conversations::note(Id talk, std::string_view text) {
    Conversation* conversation = find(talk);
    if (!conversation) return;
    if (link_.connected()) {
        link_.send("note", about(talk).text("text", text));
        return;
    }
    conversation->waiting_notes.emplace_back(text);
    if (conversation->waiting_notes.size() <= most_waiting_notes) return;
    conversation->waiting_notes.pop_front();
    events_.warn("256 notes wait for a server, so the oldest was dropped");
}

void Conversations::warm(Id talk, std::string_view context) {
    if (find(talk)) link_.send("warm", context.empty() ? about(talk) : about(talk).text("context", context));
}

std::string Conversations::memory(Id talk) const {
    const auto found = open_.find(talk);
    return found == open_.end() ? "" : found->second.character.memory;
}

void Conversations::end(Id talk) {
    const auto found = open_.find(talk);
    if (found == open_.end()) return;
    cancel(found->second.reply);
    link_.send("end", about(talk));
    open_.erase(found);
}

void Conversations::cancel(Id reply) {
    Conversation* conversation = speaking(reply);
    if (!conversation) return;
    link_.send("cancel", Fields().text("id", std::to_string(reply)));
    finish(*conversation, Reply::Status::Cancelled);
}

void Conversations::on_connected() {
    for (auto& [talk, conversation] : open_) send_opening(talk, conversation);
}

void Conversations::on_memory(Json message) {
    const Id talk = read_id(message["talk"]);
    const auto found = open_.find(talk);
    if (found == open_.end() || !message["memory"].is_object()) return;
    found->second.character.memory = message["memory"].dump();
    events_.push([talk](Listener& listener) { listener.on_memory(talk); });
}

void Conversations::on_words(const std::string& type, Json message) {
    const Id reply = read_id(message["id"]);
    Conversation* conversation = speaking(reply);
    if (!conversation) return;
    const std::string text = message["text"].text_or_empty();
    if (type == "filler") return events_.push([reply, text](Listener& listener) { listener.on_filler(reply, text); });
    conversation->so_far.action = message["action"].text_or_empty();
    if (type == "token") return add_token(*conversation, text);
    if (message["text"].text()) conversation->so_far.text = text;
    conversation->so_far.source = message["source"].text_or_empty();
    finish(*conversation, message["status"].text() == "cancelled" ? Reply::Status::Cancelled : Reply::Status::Done);
}

void Conversations::on_refused(Id reply) {
    Conversation* conversation = speaking(reply);
    if (!conversation) return;
    if (conversation->so_far.text.empty()) return say_written_line(*conversation);
    finish(*conversation, Reply::Status::Cancelled);
}

void Conversations::on_lost() {
    for (auto& entry : open_) {
        if (entry.second.reply) finish(entry.second, Reply::Status::Cancelled);
    }
}

Conversations::Conversation* Conversations::find(Id talk) {
    const auto found = open_.find(talk);
    if (found != open_.end()) return &found->second;
    events_.warn("there is no open conversation " + std::to_string(talk));
    return nullptr;
}

Conversations::Conversation* Conversations::speaking(Id reply) {
    for (auto& entry : open_) {
        if (reply && entry.second.reply == reply) return &entry.second;
    }
    return nullptr;
}

void Conversations::send_opening(Id talk, Conversation& conversation) {
    if (!link_.send("talk", fields_of(talk, conversation.character))) return;
    for (const std::string& text : std::exchange(conversation.waiting_notes, {})) note(talk, text);
}

void Conversations::say_written_line(Conversation& conversation) {
    const Texts& lines = conversation.character.lines;
    add_token(conversation, lines.empty() ? "..." : lines[conversation.turn++ % lines.size()]);
    conversation.so_far.source = "writer";
    finish(conversation, Reply::Status::Done);
}

void Conversations::add_token(Conversation& conversation, const std::string& text) {
    if (conversation.so_far.text.size() > most_reply_bytes) return cancel(conversation.reply);
    conversation.so_far.text += text;
    events_.push([reply = conversation.reply, text, action = conversation.so_far.action](Listener& listener) {
        listener.on_token(reply, text, action);
    });
}

void Conversations::finish(Conversation& conversation, Reply::Status status) {
    const Id reply = std::exchange(conversation.reply, 0);
    Reply whole = std::exchange(conversation.so_far, {});
    whole.status = status;
    events_.push([reply, whole](Listener& listener) { listener.on_said(reply, whole); });
}

}  // namespace tickmind
