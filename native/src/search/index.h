// Passages, found by their words with SQLite's FTS5, and by their meaning where they have been embedded.
#pragma once

#include <map>
#include <set>

#include "search/embedder.h"
#include "search/passages.h"
#include "store/database.h"

namespace tickmind {

Texts terms_of(const std::string &text);

class Index {
public:
    Index();

    void extend(std::vector<Passage> added);
    const std::vector<Passage> &passages() const { return passages_; }
    size_t unembedded() const { return unembedded_.size(); }
    void embed_one_more(Embedder &embedder) { embed(embedder, *unembedded_.begin()); }
    // For each passage. From about 0.3, it is on the query's topic. There may be no embedder.
    std::vector<double> scores(const std::string &query, Embedder *embedder);

private:
    std::map<size_t, double> by_words(const std::string &query);
    void embed(Embedder &embedder, size_t row);

    Database words_;
    std::vector<Passage> passages_;
    std::vector<Vector> vectors_;
    std::set<size_t> unembedded_;
};

} // namespace tickmind
