#include "search/searcher.h"

#include <numeric>

#include "data_files.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_indexes = 64;
constexpr size_t worth_waiting_for = 256; // passages that are yet to be embedded

bool needs_context(const std::string &line, const std::string &before) {
    return !before.empty() && pattern("search/points_back").search(line);
}

std::string digest_of(const std::vector<Message> &messages, size_t count) {
    std::string all;
    for (size_t place = 0; place < std::min(count, messages.size()); ++place) {
        all += messages[place].role + '\0' + messages[place].content + '\0';
    }
    return digest(all);
}

double share_of_terms(const Texts &terms, const std::string &text) {
    const Texts own = terms_of(text);
    const auto shared =
        std::count_if(terms.begin(), terms.end(), [&](const auto &term) { return is_among(term, own); });
    return static_cast<double>(shared) / static_cast<double>(std::max<size_t>(terms.size(), 1));
}

// Puts the entry with that key first. Returns false if it is new.
template <typename Entry>
bool bring_forward(std::list<Entry> &entries, const std::string &key) {
    const auto found = std::find_if(entries.begin(), entries.end(), [&](const Entry &each) { return each.key == key; });
    if (found != entries.end()) {
        entries.splice(entries.begin(), entries, found);
        return true;
    }
    entries.push_front({key, {}});
    if (entries.size() > max_indexes) {
        entries.pop_back();
    }
    return false;
}

} // namespace

Found Searcher::search(const Query &query) {
    Index &lore = index_of(*query.lore);
    Index &past = index_of(query.conversation, query.past);
    if (query.line.empty()) {
        return {};
    }
    std::string line = pattern("search/who_am_i").substitute(query.line, marks("search/my_name"));
    const bool is_asked = asks_to_recall(query.line);
    std::vector<Scored> passages = fitting(lore, line, query.before, tuned("search/least_score"));
    const std::vector<Scored> memories =
        fitting(past, line, query.before, tuned(is_asked ? "search/least_score_if_asked" : "search/least_score"));
    if (is_asked && !memories.empty() && !passages.empty() &&
        tuned("search/boost_if_asked") * memories[0].score > passages[0].score) {
        passages.clear(); // they would only give the model other names to answer with
    }
    if (needs_context(line, query.before)) {
        line = query.before + " " + line;
    }
    return {shortened(passages, line, tuned_count("search/lore_bytes")),
            shortened(memories, line, tuned_count("search/memory_bytes"))};
}

bool Searcher::embed_one_more() {
    for (std::list<Entry> *entries : {&pasts_, &lores_}) {
        for (Entry &entry : *entries) {
            if (embedder_ && entry.index.unembedded() > 0) {
                entry.index.embed_one_more(*embedder_);
                return true;
            }
        }
    }
    return false;
}

// A file that cannot be read costs only its own passages.
Index &Searcher::index_of(const Lore &lore) {
    if (!bring_forward(lores_, lore.key)) {
        for (const Document &document : lore.documents) {
            try {
                lores_.front().index.extend(passages_of(document.name, text_of(document)));
            } catch (const Error &error) {
                warn_(error);
            }
        }
    }
    return lores_.front().index;
}

Index &Searcher::index_of(const std::string &conversation, const std::vector<Message> &past) {
    const bool is_known = bring_forward(pasts_, conversation);
    Entry &entry = pasts_.front();
    if (is_known && entry.digest != digest_of(past, entry.messages)) {
        entry = {conversation, {}};
    }
    for (; entry.messages < past.size(); ++entry.messages) {
        entry.index.extend(memories_of(past[entry.messages]));
    }
    entry.digest = digest_of(past, past.size());
    return entry.index;
}

std::vector<Searcher::Scored> Searcher::fitting(Index &index, const std::string &line, const std::string &before,
                                                double least_score) {
    if (index.passages().empty()) {
        return {};
    }
    while (embedder_ && index.unembedded() > 0 && index.unembedded() <= worth_waiting_for) {
        index.embed_one_more(*embedder_);
    }
    std::vector<double> scores = index.scores(line, embedder_.get());
    if (needs_context(line, before)) {
        const std::vector<double> in_context = index.scores(before + " " + line, embedder_.get());
        const bool is_vague = terms_of(line).size() <= tuned_count("search/few_terms");
        const double weight = tuned(is_vague ? "search/context_weight_if_vague" : "search/context_weight");
        for (size_t row = 0; row < scores.size(); ++row) {
            scores[row] += (in_context[row] - scores[row]) * weight;
        }
    }
    std::vector<size_t> rows(scores.size());
    std::iota(rows.begin(), rows.end(), 0);
    std::stable_sort(rows.begin(), rows.end(), [&](size_t a, size_t b) { return scores[a] > scores[b]; });
    rows.resize(std::min(rows.size(), tuned_count("search/passages")));
    std::vector<Scored> best;
    for (const size_t row : rows) {
        if (scores[row] >= std::max(least_score, tuned("search/share_of_best") * scores[rows[0]])) {
            best.push_back({index.passages()[row], scores[row]});
        }
    }
    return best;
}

// The model must read all of it before its first word, so each is cut down to its best sentences.
// Where one stands out they are few, and where the search is unsure they are many.
std::vector<Passage> Searcher::shortened(const std::vector<Scored> &passages, const std::string &query,
                                         size_t most_bytes) {
    struct Sentence {
        size_t passage;
        size_t place;
        std::string text;
    };
    const bool has_meaning = !passages.empty() && embedder_ && Embedder::knows(query);
    const Vector meaning = has_meaning ? embedder_->embed(query) : Vector();
    const Texts terms = terms_of(query);
    std::multimap<double, Sentence, std::greater<>> ranked;
    for (size_t passage = 0; passage < passages.size(); ++passage) {
        Passage part = passages[passage].passage;
        for (const std::string &sentence : sentences(part.text)) {
            part.text = sentence;
            const double fit = has_meaning ? likeness(embedder_->embed(part.searched()), meaning)
                                           : share_of_terms(terms, part.searched());
            ranked.emplace(passages[passage].score + tuned("search/sentence_weight") * fit,
                           Sentence{passage, ranked.size(), sentence});
        }
    }

    std::vector<size_t> order;
    std::map<size_t, std::map<size_t, std::string>> kept; // by passage and place
    size_t size_bytes = 0;
    for (const auto &[score, sentence] : ranked) {
        const bool is_new = !is_among(sentence.passage, order);
        size_bytes += sentence.text.size() + (is_new ? passages[sentence.passage].passage.heading.size() : 0);
        const double least = tuned("search/share_of_best_sentence") * ranked.begin()->first;
        if (!order.empty() && (size_bytes > most_bytes || score < least)) {
            break;
        }
        if (is_new) {
            order.push_back(sentence.passage);
        }
        kept[sentence.passage][sentence.place] = sentence.text;
    }

    std::vector<Passage> best;
    for (const size_t passage : order) {
        Texts texts;
        for (const auto &entry : kept[passage]) {
            texts.push_back(entry.second);
        }
        best.emplace_back(passages[passage].passage).text = joined(texts, " ");
    }
    return best;
}

} // namespace tickmind
