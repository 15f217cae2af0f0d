#include "worker.h"

#include <utility>

namespace tickmind {
namespace {

constexpr std::chrono::milliseconds tick_interval(50);

} // namespace

Worker::Worker(std::function<void(const Error &)> on_error, Job on_tick)
    : on_error_(std::move(on_error)), on_tick_(std::move(on_tick)) {}

Worker::~Worker() {
    stop();
    join();
}

void Worker::start() {
    thread_ = std::thread(&Worker::loop, this);
}

void Worker::post(Priority priority, Job job, Cancellation cancellation) {
    {
        const std::lock_guard guard(lock_);
        waiting_.emplace(priority, Entry{std::move(job), std::move(cancellation)});
    }
    changed_.notify_one();
}

void Worker::stop() {
    {
        const std::lock_guard guard(lock_);
        is_stopping_ = true;
    }
    changed_.notify_one();
}

void Worker::join() {
    if (thread_.joinable()) {
        thread_.join();
    }
}

void Worker::give_way() {
    const auto start = std::chrono::steady_clock::now();
    if (running_priority_ == Priority::reply) {
        // It then gets as long as it has waited, or a stream of tickets would silence every character.
        if (start >= replys_turn_ends_ && run_next(true)) {
            const auto now = std::chrono::steady_clock::now();
            replys_turn_ends_ = now + (now - start);
        }
    } else {
        while (!is_stopping_ && !running_.is_cancelled() && run_next(true)) {
        }
    }
    if (is_stopping_ || running_.is_cancelled()) {
        throw Cancelled();
    }
}

void Worker::rest(std::chrono::duration<double> time) {
    std::unique_lock guard(lock_);
    if (changed_.wait_for(guard, time, [this] { return is_stopping_.load(); })) {
        throw Cancelled();
    }
}

void Worker::loop() {
    // A thread's first exception allocates its thread-local data, and glibc aborts if by then memory has run out.
    guarded([] { throw Cancelled(); });
    const auto has_news = [this] { return is_stopping_ || !waiting_.empty(); };
    while (!is_stopping_) {
        if (!run_next(false)) {
            std::unique_lock guard(lock_);
            if (on_tick_) {
                changed_.wait_for(guard, tick_interval, has_news);
            } else {
                changed_.wait(guard, has_news);
            }
        }
        if (on_tick_) {
            guarded(on_tick_);
        }
    }
}

bool Worker::run_next(bool only_more_urgent) {
    std::unique_lock guard(lock_);
    if (waiting_.empty() || (only_more_urgent && waiting_.begin()->first >= running_priority_)) {
        return false;
    }
    const auto next = waiting_.extract(waiting_.begin());
    guard.unlock();
    if (!next.mapped().cancellation.is_cancelled()) {
        const Priority outer_priority = std::exchange(running_priority_, next.key());
        const Cancellation outer = std::exchange(running_, next.mapped().cancellation);
        guarded(next.mapped().job);
        running_priority_ = outer_priority;
        running_ = outer;
    }
    return true;
}

void Worker::guarded(const Job &job) noexcept {
    try {
        try {
            job();
        } catch (const Cancelled &) {
            return;
        } catch (...) {
            on_error_(current_error());
        }
    } catch (...) {
        // There is no memory left even to report it.
    }
}

} // namespace tickmind
