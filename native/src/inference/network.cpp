#include "inference/network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t step_tokens = 64;  // which is what a ticket may have to wait for
constexpr size_t step_outputs = 16; // each takes a float for every token of the vocabulary
constexpr size_t tree_tokens = 192; // of the contexts in one pass
constexpr size_t cache_bytes = 265'000'000;
constexpr size_t least_cells = 3072; // for a conversation and the worked examples of its actions
constexpr size_t most_cells = 16'384;
constexpr size_t spare_cells = 256; // for the options after a prompt of full length

llama_context_params options_for(size_t cells, int threads) {
    llama_context_params options = llama_context_default_params();
    options.n_ctx = cells;
    options.n_seq_max = PrefixCache::max_sequences;
    options.n_batch = options.n_ubatch = std::max(step_tokens, PrefixCache::max_sequences);
    options.kv_unified = true;
    options.n_threads = threads;
    return options;
}

double log_sum_of_exponentials(const float *logits, size_t count) {
    constexpr float negligible = 20;
    const float largest = *std::max_element(logits, logits + count);
    double sum = 0;
    for (size_t token = 0; token < count; ++token) {
        sum += logits[token] < largest - negligible ? 0 : std::exp(logits[token] - largest);
    }
    if (!std::isfinite(sum)) {
        throw Error("the model's scores are not numbers; its file may be damaged", Status::failed);
    }
    return largest + std::log(sum);
}

Tokens slice(const Tokens &tokens, size_t start, size_t end) {
    return {tokens.data() + start, tokens.data() + end};
}

} // namespace

size_t Network::cells_for(const ModelFile &file) {
    const llama_model *model = file.get();
    if (llama_model_is_recurrent(model) || llama_model_is_hybrid(model) || llama_model_is_diffusion(model) ||
        llama_model_has_encoder(model)) {
        throw Error("the model is of a kind whose state cannot be shared between requests", Status::failed);
    }
    const size_t token_bytes = 4 * file.head_size() * llama_model_n_layer(model) * llama_model_n_head_kv(model);
    return std::clamp(cache_bytes / std::max<size_t>(token_bytes, 1) / 256 * 256, least_cells, most_cells);
}

Network::Network(const ModelFile &file, int threads, const std::atomic<bool> &is_stopping,
                 std::function<void()> before_pass, size_t cells)
    : token_count_(file.token_count()),
      context_tokens_(std::min<size_t>(cells - spare_cells, llama_model_n_ctx_train(file.get()))),
      context_(file, options_for(cells, threads), is_stopping), cache_(llama_get_memory(context_.get())),
      before_pass_(std::move(before_pass)) {
    if (llama_get_memory(context_.get()) == nullptr) {
        throw Error("the model cannot write text; use an instruction-tuned model", Status::failed);
    }
}

void Network::check_length(size_t tokens) const {
    if (tokens > context_tokens_) {
        throw Error("the prompt is too long: " + std::to_string(tokens) + " tokens, and the model takes " +
                        std::to_string(context_tokens_) + "; shorten it",
                    Status::too_large);
    }
}

void Network::read(const Tokens &tokens) {
    pass(tokens, {}, {}, nullptr);
}

Logits Network::logits_after(const Tokens &tokens) {
    Logits logits;
    pass(tokens, {}, {Tree::no_node}, [&](int, const float *row) { logits.assign(row, row + token_count_); });
    return logits;
}

// In the order of their contexts, neighbours share the most tokens.
std::vector<Scores> Network::score(const Tokens &prefix, const std::vector<Item> &items) {
    std::vector<Scores> scores(items.size());
    std::vector<Scoring> sorted;
    for (size_t place = 0; place < items.size(); ++place) {
        check_length(prefix.size() + items[place].context.size());
        sorted.emplace_back(&items[place], &scores[place]);
    }
    std::sort(sorted.begin(), sorted.end(), [](Scoring a, Scoring b) { return a.first->context < b.first->context; });
    for (auto next = sorted.begin(); next != sorted.end();) {
        std::vector<Scoring> together;
        Tree contexts;
        size_t branches = 0;
        for (; next != sorted.end(); ++next) {
            contexts.add(Tree::no_node, next->first->context);
            branches += next->first->options.size();
            if (!together.empty() && (contexts.nodes().size() > tree_tokens || branches > PrefixCache::max_branches)) {
                break;
            }
            together.push_back(*next);
        }
        score_together(prefix, together);
    }
    return scores;
}

void Network::score_together(const Tokens &prefix, const std::vector<Scoring> &items) {
    std::map<int, std::vector<std::pair<Token, double *>>> predicted; // by the node before them
    Tree tree;
    for (const auto &[item, scores] : items) {
        const int end = tree.add(Tree::no_node, item->context);
        scores->resize(item->options.size());
        double *sum = scores->data();
        for (const Tokens &option : item->options) {
            int node = end;
            for (size_t at = 0; at < option.size(); ++at) {
                node = at == 0 ? end : tree.add(node, option[at - 1]); // the last token needs no node
                predicted[node].emplace_back(option[at], sum);
            }
            ++sum;
        }
    }
    std::vector<int> wanted;
    for (const auto &entry : predicted) {
        wanted.push_back(entry.first);
    }
    pass(prefix, tree, wanted, [&](int node, const float *logits) {
        const double total = log_sum_of_exponentials(logits, token_count_);
        for (const auto &[token, sum] : predicted[node]) {
            *sum += logits[token] - total;
        }
    });
}

// A long prefix is read in steps. The last of them goes together with the tree.
void Network::pass(const Tokens &prefix, const Tree &tree, const std::vector<int> &wanted, const Output &output) {
    check_length(prefix.size());
    const size_t most_known = prefix.size() - (is_among(Tree::no_node, wanted) ? 1 : 0);
    for (bool is_last = false; !is_last;) {
        before_pass_();
        const size_t known = cache_.select(prefix, most_known);
        is_last = prefix.size() - known <= step_tokens;
        try {
            if (is_last) {
                pass_after(slice(prefix, known, prefix.size()), known, tree, wanted, output);
            } else {
                pass_after(slice(prefix, known, known + step_tokens), known, {}, {}, nullptr);
            }
        } catch (...) {
            cache_.commit({});
            throw;
        }
    }
}

void Network::pass_after(const Tokens &rest, size_t known, const Tree &tree, const std::vector<int> &wanted,
                         const Output &output) {
    const std::vector<Tree::Node> &nodes = tree.nodes();
    std::vector<llama_seq_id> all = {cache_.current()};
    std::vector<std::vector<llama_seq_id>> sequences_of(nodes.size());
    for (int leaf = 0; leaf < static_cast<int>(nodes.size()); ++leaf) {
        if (nodes[leaf].is_leaf) {
            all.push_back(cache_.branch());
            for (int node = leaf; node != Tree::no_node; node = nodes[node].parent) {
                sequences_of[node].push_back(all.back());
            }
        }
    }

    // The rest of the prefix has the numbers below 0, so its last token is `Tree::no_node`.
    std::vector<Context::Entry> step;
    std::map<int, int> outputs; // the node of each place in the step
    const int end = static_cast<int>(nodes.size());
    for (int node = -static_cast<int>(rest.size()); node < end; ++node) {
        const bool is_wanted = is_among(node, wanted);
        if (is_wanted) {
            outputs[static_cast<int>(step.size())] = node;
        }
        if (node < 0) {
            step.push_back({rest.end()[node], known + rest.size() + node, all, is_wanted});
        } else {
            step.push_back({nodes[node].token, known + rest.size() + nodes[node].depth, sequences_of[node], is_wanted});
        }
        if (step.size() == llama_n_batch(context_.get()) || outputs.size() == step_outputs || node == end - 1) {
            run(step);
            for (const auto &[place, its_node] : outputs) {
                output(its_node, llama_get_logits_ith(context_.get(), place));
            }
            step.clear();
            outputs.clear();
        }
    }
    cache_.commit(rest);
}

void Network::run(const std::vector<Context::Entry> &entries) {
    while (!context_.run(entries, LLAMA_PROCESS_TYPE_DECODE)) {
        if (!cache_.make_room()) {
            throw Error("the prompt and its options are too long for the model; shorten them", Status::too_large);
        }
    }
}

Scores softmax(Scores scores) {
    const double largest = scores[place_of_largest(scores)];
    double total = 0;
    for (double &score : scores) {
        score = std::exp(score - largest);
        total += score;
    }
    for (double &score : scores) {
        score /= total;
    }
    return scores;
}

size_t place_of_largest(const Scores &scores) {
    return std::max_element(scores.begin(), scores.end()) - scores.begin();
}

} // namespace tickmind
