// llama.cpp's keys and values: one block of cells that sequences share.
//
// Some sequences are kept from one pass to the next, and are found by their tokens. Each branch of a pass is a
// sequence that begins as a copy of one, which costs no cells.
#pragma once

#include <list>
#include <vector>

#include "inference/model_file.h"

namespace tickmind {

class PrefixCache {
public:
    static constexpr size_t max_kept = 24;
    static constexpr size_t max_branches = 72;
    static constexpr size_t max_sequences = max_kept + max_branches;

    explicit PrefixCache(llama_memory_t memory);

    // Makes the longest start of these tokens that is known, up to `most`, the current sequence. Returns its length.
    size_t select(const Tokens &tokens, size_t most);
    llama_seq_id current() const { return kept_.front().id; }
    llama_seq_id branch();
    // Ends a pass, in which the current sequence has grown by these tokens. With none, it is as it was.
    void commit(const Tokens &added);
    // Cuts the end off the sequence that was used least recently. So where the prompts in use do not quite fit, only
    // their ends are read again. Returns false if only the current one is left.
    bool make_room();

private:
    struct Sequence {
        llama_seq_id id;
        Tokens tokens;
    };

    void drop_oldest();
    llama_seq_id copy(llama_seq_id source, size_t length);
    void release(llama_seq_id sequence);

    llama_memory_t memory_;
    std::list<Sequence> kept_; // the most recently used first
    std::vector<llama_seq_id> branches_;
    std::vector<llama_seq_id> free_;
};

} // namespace tickmind
