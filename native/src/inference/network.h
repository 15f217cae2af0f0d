// Passes of the model. A text is read only from where the cache leaves off.
#pragma once

#include <functional>
#include <vector>

#include "inference/context.h"
#include "inference/prefix_cache.h"
#include "inference/tree.h"

namespace tickmind {

using Logits = std::vector<float>;
using Scores = std::vector<double>;

class Network {
public:
    // A context, which may be empty, and what may follow it.
    struct Item {
        Tokens context;
        std::vector<Tokens> options;
    };

    // `before_pass` may use this network for more urgent work, or throw to end the work in hand.
    Network(const ModelFile &file, int threads, const std::atomic<bool> &is_stopping, std::function<void()> before_pass,
            size_t cells);

    // How many tokens the cache of that model should hold.
    static size_t cells_for(const ModelFile &file);

    size_t context_tokens() const { return context_tokens_; }
    void check_length(size_t tokens) const;

    void read(const Tokens &tokens);
    Logits logits_after(const Tokens &tokens);
    // For each item, the log probability of each option after the prefix and the context. Only the prefix is kept.
    std::vector<Scores> score(const Tokens &prefix, const std::vector<Item> &items);

private:
    // Takes a node and the logits after it. `Tree::no_node` stands for the prefix's last token.
    using Output = std::function<void(int, const float *)>;

    using Scoring = std::pair<const Item *, Scores *>;

    void score_together(const Tokens &prefix, const std::vector<Scoring> &items);
    void pass(const Tokens &prefix, const Tree &tree, const std::vector<int> &wanted, const Output &output);
    void pass_after(const Tokens &rest, size_t known, const Tree &tree, const std::vector<int> &wanted,
                    const Output &output);
    void run(const std::vector<Context::Entry> &entries);

    size_t token_count_;
    size_t context_tokens_;
    Context context_;
    PrefixCache cache_;
    std::function<void()> before_pass_;
};

Scores softmax(Scores scores);
size_t place_of_largest(const Scores &scores);

} // namespace tickmind
