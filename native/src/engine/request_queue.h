// The cells that are waiting for the model, the most urgent first.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/lookup.h"

namespace tickmind {

// Why a cell is wanted.
enum class Need { ticket, miss, expected, prepared };

struct Batch {
    std::shared_ptr<Lookup> lookup;
    std::vector<Cell> cells;
};

class RequestQueue {
public:
    // The request lapses at `until_s`. Of two with one need, that with the lower rank goes first.
    void add(const std::shared_ptr<Lookup> &lookup, const Cell &cell, Need need, double rank, double until_s);
    void prepare(const std::shared_ptr<Lookup> &lookup, const std::vector<uint64_t> &cells);
    // Its ticket has been given up.
    void withdraw(const Lookup &lookup, const Cell &cell);
    void forget(const Lookup &lookup);

    // Takes up to `most` cells of one decision, which have that need and are not with the model already.
    Batch take(Need need, size_t most, double now_s);
    void finish(const Batch &batch);

private:
    using Key = std::pair<const Lookup *, std::string>;

    struct Request {
        std::shared_ptr<Lookup> lookup;
        Cell cell;
        double rank;
        double until_s;
    };

    Batch take_prepared(size_t most);
    bool is_taken(const Key &key, Need need) const;

    std::map<Need, std::map<Key, Request>> waiting_;
    std::map<std::shared_ptr<Lookup>, std::vector<uint64_t>> prepared_; // the next cell is the last
    std::map<Key, Need> taken_;
};

} // namespace tickmind
