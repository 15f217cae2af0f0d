#include "launcher.h"

namespace tickmind {
namespace {

constexpr std::size_t most_line_bytes = 4096;
constexpr double url_within_s = 120;  // a virus scanner can hold up a first start for long

std::string without_return(std::string line) {
    if (!line.empty() && line.back() == '\r') line.pop_back();
    return line;
}

}  // namespace

Launcher::Launcher(std::unique_ptr<Process> process, Link& link, Events& events)
    : process_(std::move(process)), link_(link), events_(events) {}

Launcher::~Launcher() {
    if (phase_ >= Phase::Starting) process_->stop();
}

void Launcher::start(ServerCommand server) {
    stop();
    if (!process_) return link_.report_failure("this platform cannot start a server; connect to one elsewhere");
    if (server.command.empty()) return link_.report_failure("the server's command must begin with an executable");
    command_ = std::move(server.command);
    command_.insert(command_.end(), {"serve", "--port", "0", "--parent", std::to_string(process_->parent_id())});
    command_.insert(command_.end(), server.arguments.begin(), server.arguments.end());
    token_ = std::move(server.token);
    backoff_.reset();
    phase_ = Phase::Waiting;
}

void Launcher::stop() { end(Phase::Idle); }

void Launcher::update(double now_s) {
    if (phase_ == Phase::Waiting && backoff_.due(now_s)) launch(now_s);
    if (phase_ < Phase::Starting) return;
    const bool running = process_->running();  // asked first, so that its last words are read below
    const std::string output = process_->read_output();
    errors_ += process_->read_errors();
    log_errors();
    if (!running) return give_up(last_words_.empty() ? "has ended" : "has ended (" + last_words_ + ")", now_s);
    if (phase_ == Phase::Serving) {
        if (!link_.hung()) return;
        process_->kill();
        return give_up("hangs", now_s);
    }
    output_ += output;
    read_url(now_s);
}

void Launcher::launch(double now_s) {
    backoff_.begin(now_s);
    last_words_.clear();
    if (!process_->start(command_)) return give_up("could not be started", now_s);
    phase_ = Phase::Starting;
}

void Launcher::read_url(double now_s) {
    const std::size_t line_end = output_.find('\n');
    if (line_end == output_.npos && output_.size() < most_line_bytes) {
        if (backoff_.age_s(now_s) > url_within_s) give_up("did not print its URL", now_s);
        return;
    }
    const std::string line = without_return(output_.substr(0, line_end));
    if (line.rfind("http://", 0) != 0) return give_up("printed " + json_text(line.substr(0, 80)) + " for a URL", now_s);
    phase_ = Phase::Serving;
    link_.connect(line, token_);
}

void Launcher::log_errors() {
    std::size_t start = 0;
    for (std::size_t line_end = 0; (line_end = errors_.find('\n', start)) != errors_.npos; start = line_end + 1) {
        std::string line = without_return(errors_.substr(start, line_end - start));
        if (!line.empty()) last_words_ = line;
        events_.log(LogLevel::Server, std::move(line));
    }
    errors_.erase(0, start);
    if (errors_.size() > most_line_bytes) events_.log(LogLevel::Server, std::exchange(errors_, {}));
}

void Launcher::give_up(const std::string& reason, double now_s) {
    end(Phase::Waiting);
    link_.report_failure("the server " + json_text(command_.front()) + " " + reason + "; trying again");
    backoff_.fail(now_s);
}

void Launcher::end(Phase next) {
    link_.disconnect();
    if (std::exchange(phase_, next) >= Phase::Starting) process_->stop();
    if (!errors_.empty()) events_.log(LogLevel::Server, std::exchange(errors_, {}));
    output_.clear();
}

}  // namespace tickmind
