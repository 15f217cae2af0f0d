#include "inference/chat.h"

#include "inference/chat_template.h"
#include "json.h"
#include "text/pattern.h"
#include "text/text.h"

namespace tickmind {
namespace {

// Private-use characters that hold the turns' places in the template.
constexpr const char *system_mark = "\uE000";
constexpr const char *user_mark = "\uE001";

Json turn(const char *role, const std::string &content) {
    return {{"role", role}, {"content", content}};
}

bool begin_alike(const Tokens &one, const Tokens &other, size_t length) {
    return other.size() >= length && std::equal(one.data(), one.data() + length, other.data());
}

} // namespace

Chat::Chat(const ModelFile &file) : file_(file) {
    for (Token token = 0; token < file.token_count(); ++token) {
        if (llama_vocab_is_control(file.vocabulary(), token)) {
            special_[token] = file.piece(token);
        }
    }
    split_at_special_tokens(render());
    if (special_.empty()) {
        throw Error("the model has no token that ends a reply", Status::failed);
    }
    lead_ = file.encode("\n") + file.encode("a") == file.encode("\na") ? "" : "\n";
}

// A template with no system turn gets that text in the user's.
std::string Chat::render() const {
    const char *source = llama_model_chat_template(file_.get(), nullptr);
    if (source == nullptr) {
        throw Error("the model has no chat template; use an instruction-tuned model", Status::failed);
    }
    const auto piece_of = [&](Token token) { return token < 0 ? "" : file_.piece(token); };
    Json variables = {{"add_generation_prompt", true},
                      {"enable_thinking", false},
                      {"bos_token", piece_of(llama_vocab_bos(file_.vocabulary()))},
                      {"eos_token", piece_of(llama_vocab_eos(file_.vocabulary()))}};
    std::string cause = "it leaves out a turn";
    for (const Json &messages : {Json::array({turn("system", system_mark), turn("user", user_mark)}),
                                 Json::array({turn("user", std::string(system_mark) + "\n\n" + user_mark)})}) {
        variables["messages"] = messages;
        try {
            std::string text = valid_utf8(render_template(source, dumped(variables)));
            if (contains(text, system_mark) && contains(text, user_mark)) {
                return text;
            }
        } catch (const std::exception &error) {
            cause = first_chars(valid_utf8(error.what()), 200);
        }
    }
    throw Error("the model's chat template cannot be used (" + cause + ")", Status::failed);
}

void Chat::split_at_special_tokens(std::string rendered) {
    while (true) {
        size_t start = std::string::npos;
        size_t length = 0;
        Token first = 0;
        for (const auto &[token, text] : special_) {
            const size_t at = text.empty() ? std::string::npos : rendered.find(text);
            if (at < start || (at == start && text.size() > length)) {
                std::tie(start, length, first) = std::tuple(at, text.size(), token);
            }
        }
        pieces_.emplace_back(rendered.substr(0, start));
        if (start == std::string::npos) {
            return;
        }
        pieces_.emplace_back(first);
        rendered.erase(0, start + length);
    }
}

Tokens Chat::encode(const std::string &system, const std::string &user, const std::string &reply) const {
    const Pattern &mark = compiled(std::string(system_mark) + "|" + user_mark);
    const auto turn_of = [&](const Match &found) { return found.groups[0] == system_mark ? system : user; };
    Tokens tokens;
    for (const auto &piece : pieces_) {
        if (const Token *token = std::get_if<Token>(&piece)) {
            tokens.push_back(*token);
        } else {
            const std::string text = mark.replace(std::get<std::string>(piece), turn_of);
            tokens = std::move(tokens) + file_.encode(&piece == &pieces_.back() ? text + reply : text);
        }
    }
    return tokens;
}

Tokens Chat::plain(const std::string &text) const {
    Tokens tokens = file_.encode(lead_ + text);
    const size_t lead_tokens = std::min(file_.encode(lead_).size(), tokens.size());
    tokens.erase(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(lead_tokens));
    return tokens;
}

std::string Chat::text(const Tokens &tokens) const {
    std::string bytes;
    for (const Token token : tokens) {
        bytes += is_ending(token) ? "" : file_.piece(token);
    }
    return compiled(R"(\ufffd+\Z)").substitute(valid_utf8(bytes), "");
}

std::vector<Tokens> until_distinct(const std::vector<Tokens> &options) {
    std::vector<Tokens> cut;
    for (const Tokens &option : options) {
        size_t length = std::min<size_t>(1, option.size());
        const auto is_alike = [&](const Tokens &other) { return begin_alike(option, other, length); };
        while (length < option.size() && std::count_if(options.begin(), options.end(), is_alike) > 1) {
            ++length;
        }
        cut.emplace_back(option.data(), option.data() + length);
    }
    return cut;
}

} // namespace tickmind
