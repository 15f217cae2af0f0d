#include "conversations.h"

#include "action_json.h"

namespace tickmind {
namespace {

constexpr std::size_t most_waiting_notes = 256;
constexpr std::size_t most_reply_bytes = 1'000'000;

Fields about(Id talk) { return Fields().text("talk", std::to_string(talk)); }

std::string trimmed(std::string_view text) {
    constexpr std::string_view spaces = " \t\r\n";
    const std::size_t first = text.find_first_not_of(spaces);
    return first == text.npos ? "" : std::string(text.substr(first, text.find_last_not_of(spaces) + 1 - first));
}

Fields fields_of(Id talk, const Character& character) {
    Fields fields = about(talk);
    fields.text("persona", character.persona);
    fields.flag("moderation", character.moderation).flag("on_device", character.on_device);
    if (!character.world.empty()) fields.text("world", character.world);
    if (!character.lore.empty()) fields.texts("lore", character.lore);
    if (!character.lore_files.empty()) fields.texts("lore_files", character.lore_files);
    if (!character.lines.empty()) fields.texts("lines", character.lines);
    if (!character.fillers.empty()) fields.texts("fillers", character.fillers);
    if (!character.deflections.empty()) fields.texts("deflections", character.deflections);
    if (character.window) fields.whole("window", *character.window);
    if (!character.memory.empty()) fields.json("memory", character.memory);
    return fields;
}

Fields fields_of(Id talk, std::string_view context, const TalkActions& actions) {
    Fields fields = about(talk);
    if (!context.empty()) fields.text("context", context);
    if (!actions.empty()) fields.json("actions", json_actions(actions));
    return fields;
}

Fields fields_of(Id talk, const Line& line) {
    Fields fields = fields_of(talk, line.context, line.actions);
    fields.text("text", line.text).flag("hard", line.hard);
    if (!line.stop.empty()) fields.texts("stop", line.stop);
    if (line.max_tokens) fields.whole("max_tokens", *line.max_tokens);
    if (line.seed) fields.whole("seed", *line.seed);
    if (line.temperature) fields.number("temperature", *line.temperature);
    if (line.top_p) fields.number("top_p", *line.top_p);
    if (line.within_s) fields.number("within", *line.within_s);
    return fields;
}

}  // namespace

void Conversations::open(Id talk, Character character) {
    if (!character.memory.empty()) {
        const Document saved(character.memory);
        character.memory = saved.root().is_object() ? saved.root().dump() : "";
        if (character.memory.empty()) events_.warn("a conversation starts afresh, since its memory cannot be read");
    }
    Conversation& conversation = open_[talk];
    conversation.talk = talk;
    conversation.character = std::move(character);
    send_opening(talk, conversation);
}

bool Conversations::say(Id talk, Id reply, const Line& line) {
    Conversation* conversation = find(talk);
    if (!conversation) return false;
    cancel(conversation->reply);
    conversation->reply = reply;
    conversation->so_far = std::make_shared<Reply>();
    conversation->bytes_in_sentences = 0;
    conversation->offered = line.actions;
    conversation->sent = link_.send("say", fields_of(talk, line).text("id", std::to_string(reply)));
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

void Conversations::warm(Id talk, std::string_view context, const TalkActions& actions) {
    if (find(talk)) link_.send("warm", fields_of(talk, context, actions));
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
    found->second.unsettled_results.erase(read_id(message["settled"]));
    events_.push([talk](Listener& listener) { listener.on_memory(talk); });
}

void Conversations::on_call(Json message) {
    const Id reply = read_id(message["id"]);
    const std::string action = message["action"].text_or_empty();
    const Arguments arguments = read_arguments(message["arguments"]);
    // As an event, since only then is it safe for the game's function to call the client.
    events_.push([this, reply, action, arguments](Listener&) { perform(reply, action, arguments); });
}

void Conversations::on_words(const std::string& type, Json message) {
    const Id reply = read_id(message["id"]);
    Conversation* conversation = speaking(reply);
    if (!conversation) return;
    const std::string text = message["text"].text_or_empty();
    if (type == "filler") return events_.push([reply, text](Listener& listener) { listener.on_filler(reply, text); });
    Reply& so_far = *conversation->so_far;
    if (message["action"].text()) {
        so_far.action = message["action"].text_or_empty();
        so_far.arguments = read_arguments(message["arguments"]);
    }
    if (type == "token") {
        if (so_far.text.size() > most_reply_bytes) return cancel(reply);
        add_token(*conversation, text);
    } else if (message["text"].text()) {
        so_far.text = text;
    }
    for (const std::string& sentence : message["sentences"].texts()) add_sentence(*conversation, sentence);
    if (type == "token") return;
    so_far.source = message["source"].text_or_empty();
    so_far.sources = message["sources"].texts();
    finish(*conversation, message["status"].text() == "done" ? Reply::Status::Done : Reply::Status::Cancelled);
}

void Conversations::on_refused(Id reply) {
    Conversation* conversation = speaking(reply);
    if (!conversation) return;
    if (conversation->so_far->text.empty()) return say_written_line(*conversation);
    finish(*conversation, Reply::Status::Cancelled);
}

void Conversations::on_lost() {
    for (auto& entry : open_) {
        if (entry.second.reply) finish(entry.second, Reply::Status::Cancelled);
    }
}

void Conversations::update() {
    for (auto& entry : open_) {
        if (entry.second.reply && !entry.second.sent) say_written_line(entry.second);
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
    for (const auto& result : std::exchange(conversation.unsettled_results, {})) note(talk, result.second);
    for (const std::string& text : std::exchange(conversation.waiting_notes, {})) note(talk, text);
}

void Conversations::perform(Id reply, const std::string& action, const Arguments& arguments) {
    Conversation* conversation = speaking(reply);
    if (!conversation || !conversation->offered) return;
    TalkAction::Run run;
    for (const auto& [id, offer] : *conversation->offered) {
        if (id == action) run = offer.run;
    }
    conversation->offered.reset();

    // The game's function may cancel the reply, end the conversation or disconnect. What it did is kept all the same.
    const Id talk = conversation->talk;
    const std::shared_ptr<Reply> so_far = conversation->so_far;
    const ActionResult result = run ? run(arguments) : ActionResult::failure();
    if (!result.failed) {
        so_far->action = action;
        so_far->arguments = arguments;
        if (!trimmed(result.text).empty()) so_far->result = result.text;
    }
    if (!so_far->result.empty() && open_.count(talk) && open_[talk].unsettled_results.size() < most_waiting_notes) {
        open_[talk].unsettled_results[reply] = so_far->result;
    }
    Fields fields;
    fields.text("id", std::to_string(reply));
    if (!so_far->result.empty()) fields.text("text", so_far->result);
    if (result.failed) fields.flag("failed", true);
    if (!link_.send("result", fields)) cancel(reply);  // or it would wait for ever
}

void Conversations::say_written_line(Conversation& conversation) {
    const Texts& lines = conversation.character.lines;
    add_token(conversation, lines.empty() ? "..." : lines[conversation.turn++ % lines.size()]);
    conversation.so_far->source = "writer";
    finish(conversation, Reply::Status::Done);
}

void Conversations::add_token(Conversation& conversation, const std::string& text) {
    conversation.so_far->text += text;
    events_.push([reply = conversation.reply, text, action = conversation.so_far->action](Listener& listener) {
        listener.on_token(reply, text, action);
    });
}

void Conversations::add_sentence(Conversation& conversation, const std::string& sentence) {
    const std::size_t start = conversation.so_far->text.find(sentence, conversation.bytes_in_sentences);
    if (sentence.empty() || start == sentence.npos) return;
    conversation.bytes_in_sentences = start + sentence.size();
    events_.push([reply = conversation.reply, sentence](Listener& listener) { listener.on_sentence(reply, sentence); });
}

void Conversations::finish(Conversation& conversation, Reply::Status status) {
    const std::string_view text = conversation.so_far->text;
    if (conversation.bytes_in_sentences < text.size()) {
        add_sentence(conversation, trimmed(text.substr(conversation.bytes_in_sentences)));
    }
    const Id reply = std::exchange(conversation.reply, 0);
    const std::shared_ptr<Reply> whole = std::move(conversation.so_far);
    whole->status = status;
    conversation.offered.reset();
    events_.push([reply, whole](Listener& listener) { listener.on_said(reply, *whole); });
}

}  // namespace tickmind
