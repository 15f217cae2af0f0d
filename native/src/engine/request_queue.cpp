#include "engine/request_queue.h"

#include <algorithm>
#include <cmath>

namespace tickmind {
namespace {

constexpr size_t max_waiting = 10'000; // of each need; a client reports a miss again for as long as it matters

constexpr double rank_step_s = 0.25;

template <typename Map, typename Test>
void erase_where(Map &map, Test test) {
    for (auto entry = map.begin(); entry != map.end();) {
        entry = test(*entry) ? map.erase(entry) : std::next(entry);
    }
}

// A ticket must be settled in any case. A miss may be in a cell with a rule, whose action the game has ruled out.
bool is_wanted(const Lookup &lookup, const Cell &cell, Need need) {
    return need == Need::ticket || (need == Need::miss ? lookup.lacks(cell) : lookup.needs_model(cell));
}

} // namespace

void RequestQueue::add(const std::shared_ptr<Lookup> &lookup, const Cell &cell, Need need, double rank,
                       double until_s) {
    std::map<Key, Request> &waiting = waiting_[need];
    const Key key(lookup.get(), cell.key());
    if (const auto found = waiting.find(key); found != waiting.end()) {
        found->second.rank = std::min(found->second.rank, rank);
        found->second.until_s = std::max(found->second.until_s, until_s);
    } else if (waiting.size() < max_waiting) {
        waiting.emplace(key, Request{lookup, cell, rank, until_s});
    }
}

void RequestQueue::prepare(const std::shared_ptr<Lookup> &lookup, const std::vector<uint64_t> &cells) {
    prepared_[lookup].assign(cells.rbegin(), cells.rend());
}

void RequestQueue::withdraw(const Lookup &lookup, const Cell &cell) {
    waiting_[Need::ticket].erase({&lookup, cell.key()});
}

void RequestQueue::forget(const Lookup &lookup) {
    erase_where(prepared_, [&](const auto &entry) { return entry.first.get() == &lookup; });
    for (const Need need : {Need::miss, Need::expected}) {
        erase_where(waiting_[need], [&](const auto &entry) { return entry.first.first == &lookup; });
    }
}

Batch RequestQueue::take(Need need, size_t most, double now_s) {
    if (need == Need::prepared) {
        return take_prepared(most);
    }
    std::map<Key, Request> &waiting = waiting_[need];
    erase_where(waiting, [&](const auto &entry) { return entry.second.until_s < now_s; });
    // Cells that are about equally urgent go in their own order, in which neighbours share the most words.
    std::multimap<std::pair<double, uint64_t>, Key> ranked;
    for (const auto &[key, request] : waiting) {
        ranked.emplace(std::pair(std::floor(request.rank / rank_step_s), request.cell.number), key);
    }
    Batch batch;
    for (auto next = ranked.begin(); next != ranked.end() && batch.cells.size() < most; ++next) {
        const Key &key = next->second;
        if (batch.lookup && batch.lookup.get() != key.first) {
            continue;
        }
        const Request request = waiting.extract(key).mapped();
        if (!is_taken(key, need) && is_wanted(*request.lookup, request.cell, need)) {
            taken_[key] = need;
            batch.lookup = request.lookup;
            batch.cells.push_back(request.cell);
            // A text may be too long for the model, which must not cost others their answers.
            most = request.cell.texts.empty() ? most : 1;
        }
    }
    return batch;
}

// A ticket does not wait for a batch in the background, since that waits for every reply.
bool RequestQueue::is_taken(const Key &key, Need need) const {
    const auto found = taken_.find(key);
    return found != taken_.end() && (need != Need::ticket || found->second == Need::ticket);
}

Batch RequestQueue::take_prepared(size_t most) {
    Batch batch;
    while (!prepared_.empty() && batch.cells.empty()) {
        auto &[lookup, cells] = *prepared_.begin();
        batch.lookup = lookup;
        for (; !cells.empty() && batch.cells.size() < most; cells.pop_back()) {
            const Cell cell{cells.back(), {}};
            if (lookup->needs_model(cell) && taken_.emplace(Key(lookup.get(), cell.key()), Need::prepared).second) {
                batch.cells.push_back(cell);
            }
        }
        if (cells.empty()) {
            prepared_.erase(prepared_.begin());
        }
    }
    return batch;
}

void RequestQueue::finish(const Batch &batch) {
    for (const Cell &cell : batch.cells) {
        taken_.erase({batch.lookup.get(), cell.key()});
    }
}

} // namespace tickmind
