#include "engine/search_client.h"

#include "platform.h"

namespace tickmind {

SearchClient::SearchClient(Worker &session, Outbox &outbox)
    : session_(session), warn_([&outbox](const Error &error) { outbox.send_error(error); }), worker_(warn_) {}

void SearchClient::search(Query query, std::function<void(const Found &)> done, const Cancellation &cancellation) {
    const auto job = [this, query = std::move(query), done = std::move(done), cancellation] {
        Found found;
        try {
            found = searcher().search(query);
        } catch (const Cancelled &) {
            return;
        } catch (...) {
            warn_(current_error());
        }
        session_.post(Priority::setup, [done, found] { done(found); }, cancellation);
        if (!std::exchange(is_embedding_, true)) {
            embed_in_background();
        }
    };
    worker_.post(Priority::reply, job, cancellation);
}

void SearchClient::index(Query query) {
    search(std::move(query), [](const Found &) {}, {});
}

Searcher &SearchClient::searcher() {
    if (!searcher_) {
        lower_this_threads_priority();
        std::unique_ptr<Embedder> embedder;
        try {
            if (const std::filesystem::path path = folder_ / "embedder.bin"; std::filesystem::exists(path)) {
                embedder = std::make_unique<Embedder>(path, worker_.is_stopping());
            }
        } catch (...) {
            warn_(Error(std::string("lore and memories are found by words alone: ") + current_error().what(),
                        Status::failed));
        }
        searcher_.emplace(std::move(embedder), warn_);
    }
    return *searcher_;
}

void SearchClient::embed_in_background() {
    worker_.post(Priority::background, [this] {
        is_embedding_ = false; // in case it throws
        is_embedding_ = searcher().embed_one_more();
        if (is_embedding_) {
            embed_in_background();
        }
    });
}

} // namespace tickmind
