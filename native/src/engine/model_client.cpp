#include "engine/model_client.h"

#include "platform.h"

namespace tickmind {
namespace {

constexpr float progress_step = 0.02F;
constexpr int long_rest_factor = 3;

} // namespace

ModelClient::ModelClient(Worker &session, Outbox &outbox)
    : session_(session), outbox_(outbox), worker_([&outbox](const Error &error) { outbox.send_error(error); }) {}

void ModelClient::load(const std::filesystem::path &path, int threads) {
    name_ = path.filename().u8string();
    send_status();
    worker_.post(Priority::setup, [this, path, threads] {
        lower_this_threads_priority();
        try {
            model_ = Model::load({path, threads, [this](float share) { return note_progress(share); },
                                  worker_.is_stopping(), [this] { before_pass(); }});
        } catch (...) {
            session_.post(Priority::setup, [this, error = current_error()] { fail(error); });
            return;
        }
        session_.post(Priority::setup, [this] {
            status_ = "ready";
            send_status();
        });
    });
}

void ModelClient::fail(const Error &error) {
    status_ = "failed";
    error_ = error.what();
    outbox_.send_error(error);
    send_status();
}

void ModelClient::send_status() {
    outbox_.send("status", {{"model", name_},
                            {"status", status_},
                            {"stage", is_loading() ? Json("loading") : Json()},
                            {"progress", is_ready() ? 1 : progress_},
                            {"error", error_},
                            {"notice", nullptr}});
}

void ModelClient::post(Priority priority, Work work, Done done, const Cancellation &cancellation) {
    const auto job = [this, work = std::move(work), done = std::move(done), cancellation] {
        std::optional<Error> error;
        working_since_ = Clock::now();
        try {
            if (model_ && throttle != ThrottleStep::stopped) {
                work(*model_);
            } else {
                error = Error("the model takes no work", Status::failed);
            }
        } catch (const Cancelled &) {
            return;
        } catch (...) {
            error = current_error();
        }
        unrested_work_ += Clock::now() - std::exchange(working_since_, Clock::now());
        session_.post(Priority::setup, [done, error] { done(error); }, cancellation);
    };
    worker_.post(priority, job, cancellation);
}

bool ModelClient::note_progress(float share) {
    if (share >= told_progress_ + progress_step) {
        told_progress_ = share;
        session_.post(Priority::setup, [this, share] {
            progress_ = std::round(100.0 * share) / 100;
            send_status();
        });
    }
    return !worker_.is_stopping();
}

void ModelClient::before_pass() {
    const Clock::duration worked = std::exchange(unrested_work_, {}) + (Clock::now() - working_since_);
    if (const ThrottleStep step = throttle; model_ && step >= ThrottleStep::rests) {
        worker_.rest(step == ThrottleStep::rests ? worked : long_rest_factor * worked);
    }
    worker_.give_way();
    working_since_ = Clock::now();
}

} // namespace tickmind
