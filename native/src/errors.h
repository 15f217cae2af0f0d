#pragma once

#include <stdexcept>
#include <string>

namespace tickmind {

// HTTP's, as the protocol has them.
enum class Status { bad_request = 400, not_found = 404, too_large = 413, too_many = 429, failed = 500, not_here = 501 };

// What becomes an `error` message.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string &message, Status status = Status::bad_request)
        : std::runtime_error(message), status(status) {}

    Status status;
};

// Unwinds a job that nobody wants any more.
struct Cancelled {};

// For a `catch (...)`, which is the only handler that takes an exception from a library with another C++ runtime.
inline Error current_error() {
    try {
        throw;
    } catch (const Error &error) {
        return error;
    } catch (const std::bad_alloc &) {
        return Error("there is not enough memory", Status::failed);
    } catch (const std::exception &error) {
        return Error(error.what(), Status::failed);
    } catch (...) {
        return Error("llama.cpp has failed", Status::failed);
    }
}

// Puts `place` before the message of any error that `work` throws.
template <typename Work>
auto within(const std::string &place, Work work) {
    try {
        return work();
    } catch (const Error &error) {
        throw Error(place + ": " + error.what(), error.status);
    }
}

} // namespace tickmind
