#include "search/embedder.h"

#include <cmath>
#include <numeric>

#include "text/pattern.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_tokens = 256;
constexpr size_t max_chars = 4000;

llama_context_params options_for(const ModelFile &file) {
    if (file.setting("general.architecture") != "bert" || llama_model_n_ctx_train(file.get()) < int{max_tokens}) {
        throw Error("it is not the embedder that `tickmind package` writes", Status::failed);
    }
    llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch = max_tokens;
    options.embeddings = true;
    options.pooling_type = LLAMA_POOLING_TYPE_MEAN;
    options.n_threads = 1;
    return options;
}

} // namespace

double likeness(const Vector &one, const Vector &other) {
    return one.size() == other.size() ? std::inner_product(one.begin(), one.end(), other.begin(), 0.0F) : 0;
}

Embedder::Embedder(const std::filesystem::path &path, const std::atomic<bool> &is_stopping)
    : file_(path, false, [&](float) { return !is_stopping; }), context_(file_, options_for(file_), is_stopping) {}

bool Embedder::knows(const std::string &text) {
    const std::u32string letters = code_points(compiled(R"(\P{L}+)").substitute(text, ""));
    const size_t latin = std::count_if(letters.begin(), letters.end(), [](char32_t each) { return each < 0x250; });
    return 2 * latin >= letters.size();
}

Vector Embedder::embed(const std::string &text) {
    Tokens tokens = file_.encode(first_chars(text, max_chars), true);
    if (tokens.size() > max_tokens) {
        tokens.erase(tokens.begin() + max_tokens - 1, tokens.end() - 1);
    }
    std::vector<Context::Entry> entries;
    for (const Token token : tokens) {
        entries.push_back({token, entries.size(), {0}, true});
    }
    context_.run(entries, LLAMA_PROCESS_TYPE_ENCODE);
    const float *mean = llama_get_embeddings_seq(context_.get(), 0);
    if (mean == nullptr) {
        throw llama_error("the embedder has given no vector");
    }
    Vector vector(mean, mean + llama_model_n_embd(file_.get()));
    const auto length = static_cast<float>(std::sqrt(likeness(vector, vector)));
    for (float &part : vector) {
        part = std::isnormal(length) ? part / length : 0;
    }
    return vector;
}

} // namespace tickmind
