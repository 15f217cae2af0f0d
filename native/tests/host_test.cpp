// The host with a real model, for the sanitizers. TICKMIND_MODEL names the model.
#include <chrono>
#include <cstdlib>
#include <doctest/doctest.h>
#include <filesystem>
#include <thread>

#include "json.h"
#include "tickmind.h"

using tickmind::Json;

namespace {

constexpr const char *guard = R"({"type": "define", "toml": "prompt = 'Guard the gate.'\nfallback = 'wait'\n)"
                              R"(actions = {wait = 'stand still', attack = 'attack'}\nfeatures.x.edges = [1, 2]"})";
constexpr const char *mara = R"({"type": "talk", "talk": "t", "persona": "You are Mara.", "moderation": false,
                                 "window": 64, "lore": ["The mill burned down in May."]})";

size_t thread_count() {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::distance(begin(tasks), end(tasks));
}

class Host {
public:
    explicit Host(int threads = 1) {
        REQUIRE(std::getenv("TICKMIND_MODEL") != nullptr);
        host_ = tickmind_open(Json{{"model", std::getenv("TICKMIND_MODEL")}, {"threads", threads}}.dump().c_str());
        send(R"({"type": "tick", "dt": 0})");
    }
    ~Host() { tickmind_close(host_); }

    void send(const std::string &message) { tickmind_send(host_, message.c_str()); }
    void ask(const std::string &id, int cell) {
        const Json ask = {
            {"type", "ask"}, {"id", id}, {"decision", "decision"}, {"cell", std::to_string(cell)}, {"within", 1}};
        send(ask.dump());
    }
    void say(const std::string &id, int max_tokens) {
        send(Json{
            {"type", "say"}, {"id", id}, {"talk", "t"}, {"text", "Tell me of the mill."}, {"max_tokens", max_tokens}}
                 .dump());
    }

    // Passes over other messages.
    Json hear(const std::string &type) {
        while (true) {
            if (const char *text = tickmind_poll(host_)) {
                Json message = Json::parse(text);
                REQUIRE_MESSAGE(message["type"] != "error", text);
                if (message["type"] == type) {
                    return message;
                }
            } else {
                std::this_thread::sleep_for(std::chrono::milliseconds(2));
            }
        }
    }

private:
    tickmind_host *host_;
};

// Until what `tickmind_close` has left to the background is done, so that the leak check can see all of it.
struct ThreadsEnd {
    ~ThreadsEnd() {
        while (thread_count() > at_start) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
    }

    // The thread sanitizer starts a thread of its own with the first.
    static size_t count_after_first_thread() {
        std::thread([] {}).join();
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        return thread_count();
    }

    const size_t at_start = count_after_first_thread();
};

} // namespace

TEST_CASE("null pointers do no harm") {
    const ThreadsEnd threads_end;
    tickmind_send(nullptr, "{}");
    CHECK(tickmind_poll(nullptr) == nullptr);
    tickmind_close(nullptr);
    tickmind_host *host = tickmind_open(nullptr);
    REQUIRE(host != nullptr);
    tickmind_send(host, nullptr);
    tickmind_close(host);
}

TEST_CASE("a hundred hosts are closed at any point of their start") {
    for (int cycle = 0; cycle < 100; ++cycle) {
        const ThreadsEnd threads_end;
        Host host;
        host.send(guard);
        host.ask("1", 0);
        if (cycle % 10 == 0) {
            host.send(mara);
            CHECK(host.hear("policy")["decision"] == "decision");
            std::this_thread::sleep_for(std::chrono::milliseconds(10 * cycle));
        }
    }
}

TEST_CASE("tickets, replies, cancellations and a throttle cross, and the host is closed in mid-sentence") {
    const ThreadsEnd threads_end;
    Host host;
    host.send(guard);
    host.send(mara);
    host.say("cancelled", 100);
    host.hear("token");
    host.ask("1", 0);
    CHECK(host.hear("answer")["answer"]["source"] == "model");
    host.send(R"({"type": "prepare", "decision": "decision"})");
    host.send(R"({"type": "throttle", "level": "serious"})");
    host.say("whole", 4);
    while (host.hear("said")["id"] != "whole") {
    }
    host.send(R"({"type": "throttle", "level": "nominal"})");
    host.say("replaced", 100);
    host.send(mara);
    CHECK(host.hear("said")["status"] == "cancelled");
    host.say("closed", 100);
    host.hear("token");
}
