#include "inference/model_file.h"

#include <array>
#include <fstream>
#include <ggml-backend.h>
#include <mutex>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "platform.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t most_logged_bytes = 300;

thread_local std::array<char, most_logged_bytes> first_logged_error;

// The first error names the cause, and those after it only the steps that it ended.
void log(ggml_log_level level, const char *text, void * /*unused*/) {
    if (level == GGML_LOG_LEVEL_ERROR && first_logged_error[0] == '\0') {
        std::string_view(text).copy(first_logged_error.data(), most_logged_bytes - 1);
    }
}

// llama.cpp asserts much of what it reads from a file, and would abort the game.
[[noreturn]] void throw_in_place_of_abort(const char *message) {
    const std::string_view text = message;
    throw Error("llama.cpp cannot run this model: " + valid_utf8(text.substr(text.rfind(": ") + 1)), Status::failed);
}

void load_back_ends() {
    static std::once_flag once;
    std::call_once(once, [] {
        llama_log_set(log, nullptr);
        ggml_set_abort_callback(throw_in_place_of_abort);
#ifdef GGML_BACKEND_DL
        ggml_backend_load_all_from_path(pin_library().u8string().c_str());
#endif
    });
    if (ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) == nullptr) {
        throw Error("none of the tickmind-cpu libraries in " + pin_library().u8string() +
                        " can be loaded; ship them beside tickmind's own",
                    Status::failed);
    }
    static std::once_flag initialised;
    std::call_once(initialised, llama_backend_init);
}

uint64_t size_of(const std::filesystem::path &path) {
    std::error_code error;
    const uint64_t size_bytes = std::filesystem::file_size(path, error);
    if (error) {
        throw Error("the model " + path.u8string() + " cannot be read: " + error.message(), Status::not_found);
    }
    return size_bytes;
}

void check_memory_for(const std::filesystem::path &path) {
    const uint64_t needed = size_of(path);
    if (const std::optional<uint64_t> available = available_memory(); available && *available < needed) {
        throw Error("there is not enough memory: the model needs " + std::to_string(needed / 1'000'000) + " MB, and " +
                        std::to_string(*available / 1'000'000) + " MB are free",
                    Status::failed);
    }
}

} // namespace

Error llama_error(const std::string &what) {
    const std::string logged = valid_utf8(std::exchange(first_logged_error, {}).data());
    return Error(logged.empty() ? what : what + " (" + on_one_line(logged) + ")", Status::failed);
}

std::string fingerprint_of(const std::filesystem::path &path) {
    constexpr uint64_t samples = 256;
    const uint64_t size_bytes = size_of(path);
    std::ifstream file(path, std::ios::binary);
    std::string read = std::to_string(size_bytes);
    std::array<char, 16'384> sample{};
    for (uint64_t place = 0; place < samples && file; ++place) {
        file.seekg(static_cast<std::streamoff>(size_bytes / samples * place)).read(sample.data(), sample.size());
        read.append(sample.data(), file.gcount());
    }
    return digest(read);
}

bool ModelFile::has_gpu() {
    load_back_ends();
    return llama_supports_gpu_offload();
}

ModelFile::ModelFile(const std::filesystem::path &path, bool on_gpu, Progress progress)
    : model_(nullptr, llama_model_free) {
    check_memory_for(path);
    load_back_ends();
    ggml_backend_dev_t no_devices = nullptr;
    llama_model_params options = llama_model_default_params();
    options.devices = on_gpu ? nullptr : &no_devices;
    options.n_gpu_layers = on_gpu ? -1 : 0;
    // A mapped file would stay in memory beside its repacked weights, and crash the game if an update replaced it.
    options.load_mode = LLAMA_LOAD_MODE_NONE;
    options.progress_callback = [](float share, void *given) { return (*static_cast<Progress *>(given))(share); };
    options.progress_callback_user_data = &progress;
    first_logged_error = {};
    model_.reset(llama_model_load_from_file(path.u8string().c_str(), options));
    if (!model_) {
        throw llama_error("the model " + path.u8string() + " cannot be loaded");
    }
#ifdef __GLIBC__
    malloc_trim(0); // or it keeps what the file's header took while it was parsed
#endif
    if (llama_vocab_type(vocabulary()) == LLAMA_VOCAB_TYPE_NONE) {
        throw Error("the model " + path.u8string() + " has no tokenizer", Status::failed);
    }
    // The back ends assert these only in a pass, on threads of their own.
    const int32_t heads = llama_model_n_head(get());
    const size_t rotated = size_setting("rope.dimension_count");
    if (heads <= 0 || heads % std::max(llama_model_n_head_kv(get()), 1) != 0 || rotated > head_size() ||
        rotated % 2 != 0) {
        throw Error("the model " + path.u8string() + " has attention heads of an impossible size", Status::failed);
    }
}

size_t ModelFile::head_size() const {
    const size_t stated = size_setting("attention.key_length");
    return stated > 0 ? stated : llama_model_n_embd(get()) / llama_model_n_head(get());
}

size_t ModelFile::size_setting(const std::string &key) const {
    return std::strtoul(setting(setting("general.architecture") + "." + key).c_str(), nullptr, 10);
}

std::string ModelFile::setting(const std::string &key) const {
    std::array<char, 256> text{};
    llama_model_meta_val_str(get(), key.c_str(), text.data(), text.size());
    return text.data();
}

Tokens ModelFile::encode(std::string_view text, bool with_ends) const {
    Tokens tokens(3 * text.size() + 8);
    const int32_t count = llama_tokenize(vocabulary(), text.data(), static_cast<int32_t>(text.size()), tokens.data(),
                                         static_cast<int32_t>(tokens.size()), with_ends, false);
    return {tokens.begin(), tokens.begin() + std::max(count, 0)};
}

std::string ModelFile::piece(Token token) const {
    std::array<char, 1024> bytes{};
    const int32_t count = llama_token_to_piece(vocabulary(), token, bytes.data(), bytes.size(), 0, true);
    return {bytes.data(), static_cast<size_t>(std::max(count, 0))};
}

} // namespace tickmind
