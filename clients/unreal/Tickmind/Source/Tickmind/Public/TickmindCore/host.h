#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The I/O that the core leaves to its host. No call may block, and all happen on the game's thread.
namespace tickmind {

/** A WebSocket, which can be opened again after it is closed. */
class Transport {
public:
    using Headers = std::vector<std::pair<std::string, std::string>>;

    class Receiver {
    public:
        /** One whole text message. */
        virtual void on_frame(std::string text) = 0;
        /** The connection is over, or could not be made. */
        virtual void on_closed(std::string reason) = 0;

    protected:
        ~Receiver() = default;
    };

    virtual ~Transport() = default;
    virtual void open(const std::string& url, const Headers& headers, Receiver& receiver) = 0;
    virtual void send(std::string_view text) = 0;
    /** Follows every `open`. After it, the receiver hears no more. */
    virtual void close() = 0;
};

/** A child process, which can be started again after it is stopped. */
class Process {
public:
    virtual ~Process() = default;
    /** The game's own process id. */
    virtual std::uint32_t parent_id() const = 0;
    /** `command` is the executable and its arguments. False if it could not be started. */
    virtual bool start(const std::vector<std::string>& command) = 0;
    virtual bool running() = 0;
    /** What has come on stdout since the last call. */
    virtual std::string read_output() = 0;
    /** What has come on stderr since the last call. */
    virtual std::string read_errors() = 0;
    /** Ends a child that hangs, and so may not heed a request to end. `stop` follows. */
    virtual void kill() {}
    /** Follows every successful `start`, even if the child has ended. */
    virtual void stop() = 0;
};

}  // namespace tickmind
