// The model as the session's thread sees it. The work is done on a thread of its own, at low priority.
#pragma once

#include <optional>

#include "engine/throttle.h"
#include "inference/model.h"
#include "outbox.h"
#include "worker.h"

namespace tickmind {

class ModelClient {
public:
    using Work = std::function<void(Model &)>;
    using Done = std::function<void(const std::optional<Error> &)>;

    ModelClient(Worker &session, Outbox &outbox);

    void load(const std::filesystem::path &path, int threads);
    void fail(const Error &error);
    void send_status();

    // `done` runs on the session's thread, with what `work` has thrown. After a cancellation neither begins.
    void post(Priority priority, Work work, Done done, const Cancellation &cancellation = {});

    const std::string &name() const { return name_; }
    bool is_loading() const { return status_ == "loading"; }
    bool is_ready() const { return status_ == "ready"; }
    // Now, or once it has loaded.
    bool takes_work() const { return status_ != "failed" && throttle != ThrottleStep::stopped; }
    Worker &worker() { return worker_; }

    std::atomic<ThrottleStep> throttle = ThrottleStep::full;

private:
    using Clock = std::chrono::steady_clock;

    bool note_progress(float share);
    void before_pass();

    Worker &session_;
    Outbox &outbox_;
    std::string name_;
    std::string status_ = "loading";
    double progress_ = 0;
    Json error_;

    // These belong to the model's thread.
    std::unique_ptr<Model> model_;
    float told_progress_ = 0;
    Clock::time_point working_since_;
    Clock::duration unrested_work_{};
    Worker worker_;
};

} // namespace tickmind
