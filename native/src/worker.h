// A thread that runs jobs, the most urgent first.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "errors.h"

namespace tickmind {

enum class Priority { setup, ticket, reply, miss, background };

// Copies share one flag, by which the thread that posted a job calls it off.
class Cancellation {
public:
    void cancel() const { *is_cancelled_ = true; }
    bool is_cancelled() const { return *is_cancelled_; }

private:
    std::shared_ptr<std::atomic<bool>> is_cancelled_ = std::make_shared<std::atomic<bool>>(false);
};

class Worker {
public:
    using Job = std::function<void()>;

    // `on_error` gets what a job throws. `on_tick` runs after every job, and twenty times a second besides.
    explicit Worker(std::function<void(const Error &)> on_error, Job on_tick = nullptr);
    Worker(const Worker &) = delete;
    Worker &operator=(const Worker &) = delete;
    ~Worker();

    void start();
    // From any thread. The job is dropped if the worker has stopped, or if it is cancelled before it begins.
    void post(Priority priority, Job job, Cancellation cancellation = {});
    void stop();
    void join();
    const std::atomic<bool> &is_stopping() const { return is_stopping_; }

    // For a long job, between its steps. They throw `Cancelled` if it is to end.
    void give_way();
    void rest(std::chrono::duration<double> time);

private:
    struct Entry {
        Job job;
        Cancellation cancellation;
    };

    void loop();
    bool run_next(bool only_more_urgent);
    void guarded(const Job &job) noexcept;

    std::function<void(const Error &)> on_error_;
    Job on_tick_;
    std::mutex lock_;
    std::condition_variable changed_;
    std::multimap<Priority, Entry> waiting_;
    std::atomic<bool> is_stopping_ = false;
    Priority running_priority_ = Priority::background;
    Cancellation running_;
    std::chrono::steady_clock::time_point replys_turn_ends_;
    std::thread thread_;
};

} // namespace tickmind
