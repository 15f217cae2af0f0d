// One reply as the client gets it: in `token`s, and last in `said`.
#pragma once

#include <string>

#include "checks.h"
#include "outbox.h"

namespace tickmind {

class Reply {
public:
    Reply(Outbox &outbox, std::string own_id) : id(std::move(own_id)), outbox_(outbox) {}

    const std::string &text() const { return text_; }
    void add(const std::string &more);
    // It sends no `said`, since the conversation's memory must go first.
    void end(std::string status, Json source, const std::string &last_words);
    bool is_over() const { return !status_.empty(); }
    void send_said();

    const std::string id;
    Json action;
    Json arguments = Json::object();
    Json result;
    Texts sources;

private:
    Texts take_sentences();

    Outbox &outbox_;
    std::string text_;
    size_t taken_as_sentences_ = 0;
    std::string status_;
    Json source_;
};

} // namespace tickmind
