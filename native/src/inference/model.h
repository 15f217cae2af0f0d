// The language model, with all that it can be asked. For one thread.
#pragma once

#include "inference/decider.h"
#include "inference/speech_filter.h"
#include "inference/understanding.h"

namespace tickmind {

class Model {
public:
    struct Settings {
        std::filesystem::path path;
        int threads;
        ModelFile::Progress progress;
        const std::atomic<bool> &is_stopping;
        std::function<void()> before_pass;
    };

    // On the GPU if there is one that takes it, and else on the CPU.
    static std::unique_ptr<Model> load(const Settings &settings);
    Model(const Settings &settings, bool on_gpu);

    Decider &decider() { return decider_; }
    Call understand(const Offer &offer, const std::string &line);
    // Gives a character's words as they come, and any other text at its end.
    void speak(const Speech &speech, const Say &say);
    void read_ahead(const Speech &speech, const Offer &offer);

private:
    Tokens tokens_of(const Form &form) const;
    Tokens forced_opening(const Speech &speech, const Tokens &prompt);
    std::string write(Tokens prompt, const Sampling &sampling);

    ModelFile file_;
    Chat chat_;
    Network network_;
    Decider decider_;
    Tokens worked_examples_;
};

} // namespace tickmind
