#include "search/index.h"

#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_terms = 64;

// Where a script does not set words apart, or joins particles to them, each pair of letters counts as a word.
std::string spaced(const std::string &text) {
    return pattern("search/unspaced_run").replace(text, [](const Match &run) {
        const std::u32string letters = code_points(run.groups[0]);
        std::string terms = " ";
        for (const char32_t letter : letters) {
            terms += letter >= 0x4E00 && letter <= 0x9FFF ? utf8({&letter, 1}) + " " : "";
        }
        for (size_t at = 0; at == 0 || at + 1 < letters.size(); ++at) {
            terms += utf8(letters.substr(at, 2)) + " ";
        }
        return terms;
    });
}

} // namespace

Texts terms_of(const std::string &text) {
    const std::string plain = lowered(spaced(text));
    Texts terms;
    for (const Match &found : pattern("search/term").find_all(plain)) {
        const std::string term(found.groups[0]);
        if (!is_among(term, terms) && !is_among(term, marks("search/common_words"))) {
            terms.push_back(term);
        }
    }
    return terms;
}

Index::Index() : words_(":memory:") {
    words_.run(marks("search/table"));
}

void Index::extend(std::vector<Passage> added) {
    words_.run("BEGIN");
    for (Passage &passage : added) {
        words_.run("INSERT INTO words (rowid, text) VALUES (?, ?)", {passages_.size(), spaced(passage.searched())});
        unembedded_.insert(passages_.size());
        passages_.push_back(std::move(passage));
        vectors_.emplace_back();
    }
    words_.run("COMMIT");
}

std::vector<double> Index::scores(const std::string &query, Embedder *embedder) {
    const bool has_meaning = embedder != nullptr && Embedder::knows(query);
    std::vector<double> scores(passages_.size());
    for (const auto &[row, bm25] : by_words(query)) {
        scores[row] = tuned("search/words_weight") * bm25 / (bm25 + tuned("search/half_bm25"));
        if (has_meaning) {
            embed(*embedder, row);
        } else {
            scores[row] += tuned("search/meaning_if_unknown");
        }
    }
    const Vector meaning = has_meaning ? embedder->embed(query) : Vector();
    for (size_t row = 0; row < scores.size(); ++row) {
        scores[row] = (scores[row] + likeness(vectors_[row], meaning)) * passages_[row].weight;
    }
    return scores;
}

std::map<size_t, double> Index::by_words(const std::string &query) {
    Texts terms = terms_of(query);
    if (terms.empty()) {
        return {};
    }
    terms.resize(std::min(terms.size(), max_terms));
    const std::string any_term = '"' + joined(terms, "\" OR \"") + '"';
    const char *best = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?";
    std::map<size_t, double> found;
    for (const Database::Row &row : words_.run(best, {any_term, thresholds("search/by_words")})) {
        found[row[0]] = tuned("search/least_bm25") + row[1].get<double>();
    }
    return found;
}

void Index::embed(Embedder &embedder, size_t row) {
    if (vectors_[row].empty()) {
        vectors_[row] = embedder.embed(passages_[row].searched());
        unembedded_.erase(row);
    }
}

} // namespace tickmind
