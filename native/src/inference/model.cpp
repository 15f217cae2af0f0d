#include "inference/model.h"

#include <cmath>

#include "data_files.h"
#include "inference/dialogue_prompt.h"
#include "inference/reply_sampler.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t least_room = 64; // for a reply, below which its prompt counts as too long

} // namespace

std::unique_ptr<Model> Model::load(const Settings &settings) {
    if (ModelFile::has_gpu()) {
        try {
            return std::make_unique<Model>(settings, true);
        } catch (...) {
            settings.before_pass(); // which throws if the host is closing
        }
    }
    return std::make_unique<Model>(settings, false);
}

Model::Model(const Settings &settings, bool on_gpu)
    : file_(settings.path, on_gpu, settings.progress), chat_(file_),
      network_(file_, settings.threads, settings.is_stopping, settings.before_pass, Network::cells_for(file_)),
      decider_(network_, chat_),
      worked_examples_(chat_.encode(words("call/system"), words("call/task"), words("call/worked_examples"))) {
    // A device that cannot run the model, or a file whose weights are damaged, shows in the first pass.
    network_.score({worked_examples_.at(0)}, {{{}, {{worked_examples_.at(1)}}}});
}

Tokens Model::tokens_of(const Form &form) const {
    Tokens tokens = form.task.empty() ? worked_examples_ : chat_.encode(words("call/system"), form.task, "");
    for (const std::string &piece : form.pieces) {
        tokens = std::move(tokens) + chat_.plain(piece);
    }
    return tokens;
}

Call Model::understand(const Offer &offer, const std::string &line) {
    return tickmind::understand(offer, line, [this](const Form &form, const Texts &options, bool are_whole) {
        std::vector<Tokens> endings;
        for (const std::string &option : options) {
            endings.push_back(chat_.plain(option));
        }
        return network_.score(tokens_of(form), {{{}, are_whole ? endings : until_distinct(endings)}})[0];
    });
}

void Model::read_ahead(const Speech &speech, const Offer &offer) {
    network_.read(dialogue_prompt(chat_, speech));
    if (!offer.actions.empty()) {
        network_.read(tokens_of(opening_of(offer)));
    }
}

void Model::speak(const Speech &speech, const Say &say) {
    const Tokens prompt = dialogue_prompt(chat_, speech);
    Sampling sampling = speech.sampling.value();
    network_.check_length(prompt.size() + std::min(sampling.max_tokens, least_room));
    sampling.max_tokens = std::min(sampling.max_tokens, network_.context_tokens() - prompt.size());
    if (speech.is_plain) {
        say(write(prompt, sampling));
        return;
    }
    const KnownAmounts amounts(speech.facts());
    ReplySampler sampler(chat_, speech, sampling, amounts, forced_opening(speech, prompt));
    SpeechFilter output(speech, amounts, say);
    const Tokens &tokens = sampler.tokens();
    const double late_tokens = static_cast<double>(sampling.max_tokens) * tuned("reply/last_sentence");
    size_t given_bytes = 0;
    bool has_ended = false;
    while (!has_ended && !output.is_over() && tokens.size() < sampling.max_tokens) {
        sampler.pick(network_.logits_after(prompt + tokens));
        std::string text = capitalised(chat_.text(tokens)); // the model copies a player who types no capitals
        const std::optional<Match> end = pattern("reply/ends_a_reply").search(text);
        text.resize(end ? end->start : text.size());
        const bool is_late = static_cast<double>(tokens.size()) >= late_tokens;
        has_ended = end || chat_.is_ending(tokens.back()) || (is_late && pattern("reply/ends_a_sentence").search(text));
        if (text.size() > given_bytes) {
            output.add(std::string_view(text).substr(given_bytes));
            given_bytes = text.size();
        }
    }
    output.finish(!has_ended);
}

Tokens Model::forced_opening(const Speech &speech, const Tokens &prompt) {
    const std::optional<double> least_share = share_of_not_knowing(speech);
    const Tokens opening = chat_.plain(words("dialogue/not_knowing"));
    return least_share && std::exp(network_.score(prompt, {{{}, {opening}}})[0][0]) > *least_share ? opening : Tokens();
}

std::string Model::write(Tokens prompt, const Sampling &sampling) {
    Tokens written;
    while (written.size() < sampling.max_tokens && (written.empty() || !chat_.is_ending(written.back()))) {
        written.push_back(likeliest(network_.logits_after(prompt)));
        prompt.push_back(written.back());
    }
    return std::string(stripped(chat_.text(written)));
}

} // namespace tickmind
