// A GGUF file in llama.cpp: its weights and its tokenizer.
#pragma once

#include <filesystem>
#include <functional>
#include <llama.h>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "errors.h"

namespace tickmind {

using Token = llama_token;
using Tokens = std::vector<Token>;

inline Tokens operator+(Tokens first, const Tokens &second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// With what llama.cpp has lately logged on this thread.
Error llama_error(const std::string &what);

// Differs between any two models, and costs only a few megabytes of reading.
std::string fingerprint_of(const std::filesystem::path &path);

class ModelFile {
public:
    // Takes the share that is loaded, and returns whether to go on.
    using Progress = std::function<bool(float)>;

    ModelFile(const std::filesystem::path &path, bool on_gpu, Progress progress);

    static bool has_gpu();

    llama_model *get() const { return model_.get(); }
    const llama_vocab *vocabulary() const { return llama_model_get_vocab(get()); }
    Token token_count() const { return llama_vocab_n_tokens(vocabulary()); }
    std::string setting(const std::string &key) const;
    size_t head_size() const;

    // No text passes for a special token. `with_ends` adds those that the model wants around a text.
    Tokens encode(std::string_view text, bool with_ends = false) const;
    // Bytes, which may end within a letter.
    std::string piece(Token token) const;

private:
    // Of the model's architecture, or 0.
    size_t size_setting(const std::string &key) const;

    std::unique_ptr<llama_model, void (*)(llama_model *)> model_;
};

} // namespace tickmind
