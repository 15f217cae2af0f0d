// The indexes of lore and conversations, and the choice of the few passages that a reply gets. For one thread.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "search/index.h"
#include "search/lore.h"

namespace tickmind {

struct Query {
    std::shared_ptr<const Lore> lore;
    std::string conversation;
    std::vector<Message> past;
    std::string line;   // with none, the lore and the past are only indexed
    std::string before; // what was said just before it
};

struct Found {
    std::vector<Passage> lore;
    std::vector<Passage> memories;
};

class Searcher {
public:
    // With no embedder, it searches by words alone. `warn` is told of a file that cannot be read.
    Searcher(std::unique_ptr<Embedder> embedder, std::function<void(const Error &)> warn)
        : embedder_(std::move(embedder)), warn_(std::move(warn)) {}

    Found search(const Query &query);
    // Returns whether there was any more.
    bool embed_one_more();

private:
    struct Entry {
        std::string key;
        Index index;
        size_t messages = 0;     // of a conversation, how many the index holds
        std::string digest = {}; // of those messages
    };
    struct Scored {
        Passage passage;
        double score;
    };

    Index &index_of(const Lore &lore);
    Index &index_of(const std::string &conversation, const std::vector<Message> &past);
    // The best first.
    std::vector<Scored> fitting(Index &index, const std::string &line, const std::string &before, double least_score);
    std::vector<Passage> shortened(const std::vector<Scored> &passages, const std::string &query, size_t most_bytes);

    std::unique_ptr<Embedder> embedder_;
    std::function<void(const Error &)> warn_;
    std::list<Entry> lores_; // the most recently used first
    std::list<Entry> pasts_;
};

} // namespace tickmind
