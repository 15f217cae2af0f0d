#include "inference/prefix_cache.h"

#include <algorithm>
#include <numeric>

namespace tickmind {
namespace {

// A sequence that goes on for no more than this beyond what is wanted is cut back, so that it holds no stale cells.
constexpr size_t cheap_tokens = 16;
constexpr size_t cut_tokens = 64;

size_t shared_length(const Tokens &one, const Tokens &other) {
    return std::mismatch(one.begin(), one.end(), other.begin(), other.end()).first - one.begin();
}

} // namespace

PrefixCache::PrefixCache(llama_memory_t memory) : memory_(memory), free_(max_sequences) {
    std::iota(free_.rbegin(), free_.rend(), 0);
}

size_t PrefixCache::select(const Tokens &tokens, size_t most) {
    auto best = kept_.end();
    size_t length = 0;
    for (auto each = kept_.begin(); each != kept_.end(); ++each) {
        const size_t shared = std::min(shared_length(each->tokens, tokens), most);
        if (shared > length || (shared == length && best != kept_.end() && each->tokens.size() < best->tokens.size())) {
            best = each;
            length = shared;
        }
    }
    if (best != kept_.end() && best->tokens.size() - length <= cheap_tokens) {
        kept_.splice(kept_.begin(), kept_, best);
        kept_.front().tokens.resize(length);
        commit({});
        return length;
    }
    const llama_seq_id source = best == kept_.end() ? 0 : best->id;
    kept_.push_front({copy(source, length), Tokens(tokens.data(), tokens.data() + length)});
    if (kept_.size() == max_kept) {
        drop_oldest();
    }
    return length;
}

llama_seq_id PrefixCache::branch() {
    return branches_.emplace_back(copy(current(), kept_.front().tokens.size()));
}

void PrefixCache::commit(const Tokens &added) {
    Tokens &tokens = kept_.front().tokens;
    tokens.insert(tokens.end(), added.begin(), added.end());
    if (added.empty()) {
        llama_memory_seq_rm(memory_, current(), static_cast<llama_pos>(tokens.size()), -1);
    }
    for (; !branches_.empty(); branches_.pop_back()) {
        release(branches_.back());
    }
}

bool PrefixCache::make_room() {
    if (kept_.size() < 2) {
        return false;
    }
    Sequence &oldest = kept_.back();
    if (oldest.tokens.size() <= cut_tokens) {
        drop_oldest();
    } else {
        oldest.tokens.resize(oldest.tokens.size() - cut_tokens);
        llama_memory_seq_rm(memory_, oldest.id, static_cast<llama_pos>(oldest.tokens.size()), -1);
    }
    return true;
}

void PrefixCache::drop_oldest() {
    release(kept_.back().id);
    kept_.pop_back();
}

llama_seq_id PrefixCache::copy(llama_seq_id source, size_t length) {
    if (free_.empty()) {
        throw std::logic_error("a pass has too many branches");
    }
    const llama_seq_id sequence = free_.back();
    free_.pop_back();
    if (length > 0) {
        llama_memory_seq_cp(memory_, source, sequence, 0, static_cast<llama_pos>(length));
    }
    return sequence;
}

void PrefixCache::release(llama_seq_id sequence) {
    llama_memory_seq_rm(memory_, sequence, -1, -1);
    free_.push_back(sequence);
}

} // namespace tickmind
