#include "dialogue/reply.h"

#include "text/sentences.h"

namespace tickmind {

void Reply::add(const std::string &more) {
    if (!more.empty()) {
        text_ += more;
        outbox_.send("token", {{"id", id},
                               {"text", more},
                               {"sentences", take_sentences()},
                               {"action", action},
                               {"arguments", arguments}});
    }
}

void Reply::end(std::string status, Json source, const std::string &last_words) {
    status_ = std::move(status);
    source_ = std::move(source);
    add(last_words);
}

void Reply::send_said() {
    outbox_.send("said", {{"id", id},
                          {"sentences", take_sentences()},
                          {"status", status_},
                          {"text", text_},
                          {"action", action},
                          {"arguments", arguments},
                          {"result", result},
                          {"source", source_},
                          {"sources", sources}});
}

Texts Reply::take_sentences() {
    const std::string_view rest = std::string_view(text_).substr(taken_as_sentences_);
    const std::vector<size_t> ends = is_over() ? std::vector{rest.size()} : sentence_ends(rest);
    const size_t end = ends.empty() ? 0 : ends.back();
    taken_as_sentences_ += end;
    return sentences(rest.substr(0, end));
}

} // namespace tickmind
