#include "inference/context.h"

#include <ggml-backend.h>

namespace tickmind {
namespace {

constexpr int32_t no_room = 1;

// They sleep between passes. llama.cpp's own would be started for each pass, at the game's priority on Windows.
std::shared_ptr<ggml_threadpool> low_priority_threads(int count) {
    ggml_backend_reg_t cpu = ggml_backend_dev_backend_reg(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU));
    const auto start = reinterpret_cast<ggml_threadpool *(*)(ggml_threadpool_params *)>(
        ggml_backend_reg_get_proc_address(cpu, "ggml_threadpool_new"));
    const auto end =
        reinterpret_cast<void (*)(ggml_threadpool *)>(ggml_backend_reg_get_proc_address(cpu, "ggml_threadpool_free"));
    ggml_threadpool_params options = ggml_threadpool_params_default(count);
    options.prio = GGML_SCHED_PRIO_LOW;
    options.poll = 0;
    return {start(&options), end};
}

} // namespace

Context::Context(const ModelFile &file, llama_context_params options, const std::atomic<bool> &is_stopping)
    : is_stopping_(is_stopping), context_(nullptr, llama_free), batch_(nullptr, llama_batch_ext_free) {
    options.n_threads_batch = options.n_threads;
    options.abort_callback = [](void *self) { return static_cast<Context *>(self)->is_stopping_.load(); };
    options.abort_callback_data = this;
    context_.reset(llama_init_from_model(file.get(), options));
    if (!context_) {
        throw llama_error("there is not enough memory to run the model");
    }
    threads_ = low_priority_threads(options.n_threads);
    llama_attach_threadpool(get(), threads_.get(), nullptr);
    batch_.reset(llama_batch_ext_init(get()));
}

bool Context::run(const std::vector<Entry> &entries, llama_process_type type) {
    llama_batch_ext_clear(batch_.get());
    for (const Entry &entry : entries) {
        const int32_t index = llama_batch_ext_add_token(batch_.get(), entry.sequences.at(0), entry.token);
        if (index < 0) {
            throw llama_error("llama.cpp has refused a token");
        }
        for (size_t other = 1; other < entry.sequences.size(); ++other) {
            llama_batch_ext_add_seq(batch_.get(), index, entry.sequences[other]);
        }
        const auto position = static_cast<llama_pos>(entry.position);
        const llama_pos positions[] = {position, position, position, 0};
        llama_batch_ext_set_pos(batch_.get(), index, positions);
        llama_batch_ext_set_output_logits(batch_.get(), index, entry.has_output);
    }
    const int32_t outcome = llama_process(get(), type, batch_.get());
    if (is_stopping_) {
        throw Cancelled();
    }
    if (outcome != 0 && outcome != no_room) {
        throw llama_error("llama.cpp has failed on a pass");
    }
    return outcome == 0;
}

} // namespace tickmind
