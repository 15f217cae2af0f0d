#pragma once

#include <cmath>

namespace tickmind {

/** When to try again. The wait doubles with each failure, and starts afresh after an attempt that lasted. */
class Backoff {
public:
    bool due(double now_s) const { return now_s >= due_s_; }
    double age_s(double now_s) const { return now_s - began_s_; }
    void begin(double now_s) { began_s_ = now_s; }

    void fail(double now_s) {
        wait_s_ = wait_s_ == 0 || age_s(now_s) > lasting_s ? first_s : std::fmin(2 * wait_s_, longest_s);
        due_s_ = now_s + wait_s_;
    }

    void reset() { wait_s_ = due_s_ = 0; }

private:
    static constexpr double first_s = 0.25, longest_s = 8, lasting_s = 20;

    double wait_s_ = 0, began_s_ = 0, due_s_ = 0;
};

}  // namespace tickmind
