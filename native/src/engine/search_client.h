// The search as the session's thread sees it. The work is done on a thread of its own, at low priority.
#pragma once

#include "outbox.h"
#include "search/searcher.h"
#include "worker.h"

namespace tickmind {

class SearchClient {
public:
    SearchClient(Worker &session, Outbox &outbox);

    // The embedder and the lore are in the model's folder.
    void set_folder(std::filesystem::path folder) { folder_ = std::move(folder); }
    std::filesystem::path lore_folder() const { return folder_ / "lore"; }

    // `done` runs on the session's thread. If the search fails, it has found nothing.
    void search(Query query, std::function<void(const Found &)> done, const Cancellation &cancellation);
    void index(Query query);
    Worker &worker() { return worker_; }

private:
    Searcher &searcher();
    void embed_in_background();

    Worker &session_;
    std::function<void(const Error &)> warn_;
    std::filesystem::path folder_;
    // These belong to the search's thread.
    std::optional<Searcher> searcher_;
    bool is_embedding_ = false;
    Worker worker_;
};

} // namespace tickmind
