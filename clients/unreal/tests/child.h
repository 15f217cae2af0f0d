#pragma once

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "TickmindCore/host.h"
#include "check.h"

/** A POSIX child, in place of Unreal's FPlatformProcess. */
class Child final : public tickmind::Process {
public:
    /** 0 unless it is running. */
    pid_t pid = 0;

    std::uint32_t parent_id() const override { return static_cast<std::uint32_t>(getpid()); }

    bool start(const std::vector<std::string>& command) override {
        std::vector<char*> words;
        for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
        words.push_back(nullptr);
        CHECK(pipe2(output_, O_CLOEXEC | O_NONBLOCK) == 0 && pipe2(errors_, O_CLOEXEC | O_NONBLOCK) == 0);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, output_[1], STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, errors_[1], STDERR_FILENO);
        const bool started = posix_spawnp(&pid, words[0], &actions, nullptr, words.data(), environ) == 0;
        posix_spawn_file_actions_destroy(&actions);
        if (!started) {
            pid = 0;
            stop();
        }
        return started;
    }

    bool running() override {
        if (pid && waitpid(pid, nullptr, WNOHANG) != 0) pid = 0;
        return pid != 0;
    }

    std::string read_output() override { return read_some(output_[0]); }
    std::string read_errors() override { return read_some(errors_[0]); }

    void kill() override {
        if (running()) ::kill(pid, SIGKILL);
    }

    void stop() override {
        if (running()) {
            ::kill(pid, SIGTERM);
            waitpid(std::exchange(pid, 0), nullptr, 0);
        }
        for (const int end : {output_[0], output_[1], errors_[0], errors_[1]}) ::close(end);
    }

private:
    static std::string read_some(int end) {
        char bytes[4096];
        const ssize_t size = ::read(end, bytes, sizeof bytes);
        return {bytes, size > 0 ? static_cast<std::size_t>(size) : 0};
    }

    int output_[2]{}, errors_[2]{};
};
