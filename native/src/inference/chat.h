// From turns of a chat to tokens, in such a way that no text can pass for one of the template's special tokens.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "inference/model_file.h"

namespace tickmind {

class Chat {
public:
    explicit Chat(const ModelFile &file);

    // The two turns, and a reply that has begun with these words.
    Tokens encode(const std::string &system, const std::string &user, const std::string &reply) const;
    // A text that goes on from another.
    Tokens plain(const std::string &text) const;
    // Without special tokens, and without a last letter that is not whole yet.
    std::string text(const Tokens &tokens) const;

    // A reply ends at any special token, so a character cannot forge a turn either.
    bool is_ending(Token token) const { return special_.count(token) > 0; }
    Token an_ending() const { return special_.begin()->first; }

private:
    std::string render() const;
    void split_at_special_tokens(std::string rendered);

    const ModelFile &file_;
    std::map<Token, std::string> special_;
    std::vector<std::variant<Token, std::string>> pieces_;
    std::string lead_; // SentencePiece begins each text with a space, which one that goes on from another must not have
};

// Each option up to the token that sets it apart. The rest would cost time, and only count against long words.
std::vector<Tokens> until_distinct(const std::vector<Tokens> &options);

} // namespace tickmind
