// llama.cpp's context, with its threads and a batch.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "inference/model_file.h"

namespace tickmind {

class Context {
public:
    struct Entry {
        Token token;
        size_t position;
        std::vector<llama_seq_id> sequences;
        bool has_output;
    };

    // A pass is broken off as soon as `is_stopping` is set.
    Context(const ModelFile &file, llama_context_params options, const std::atomic<bool> &is_stopping);

    llama_context *get() const { return context_.get(); }
    // Returns false if the cache has no room for them.
    bool run(const std::vector<Entry> &entries, llama_process_type type);

private:
    const std::atomic<bool> &is_stopping_;
    std::shared_ptr<ggml_threadpool> threads_;
    std::unique_ptr<llama_context, void (*)(llama_context *)> context_;
    std::unique_ptr<llama_batch_ext, void (*)(llama_batch_ext *)> batch_;
};

} // namespace tickmind
