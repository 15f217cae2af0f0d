#pragma once

#include <deque>

#include "TickmindCore/host.h"
#include "backoff.h"
#include "events.h"
#include "json_value.h"
#include "native_host.h"

namespace tickmind {

/** The connection to a host: it greets, reconnects, sends the game's time, and limits what each update reads. */
class Link final : private Transport::Receiver {
public:
    class Reader {
    public:
        virtual void on_connected() = 0;
        virtual void on_message(const std::string& type, Json message) = 0;
        virtual void on_lost() = 0;
        virtual void on_failed(const std::string& cause) = 0;

    protected:
        ~Reader() = default;
    };

    Link(std::unique_ptr<Transport> transport, Reader& reader, Events& events);
    ~Link();

    void connect(std::string_view url, std::string_view token);
    /** The next update opens it. */
    void use(std::unique_ptr<NativeHost> native);
    void disconnect();
    /** Tells the game why there is no host. */
    void report_failure(std::string cause);
    bool connected() const { return phase_ == Phase::Connected; }
    /** Whether the server has said nothing for so long that new connections will not help. */
    bool hung() const { return phase_ != Phase::Idle && until_hung_s_ < 0; }
    void update(double now_s, double game_dt_s);
    /** False while alone, and for a message that is too large. */
    bool send(std::string_view type, Fields fields);

private:
    enum class Phase { Idle, Waiting, Opening, Connected };

    void on_frame(std::string text) override;
    void on_closed(std::string reason) override;
    void open();
    std::optional<std::string> next_frame();
    void read_frames();
    void read(const std::string& frame);
    void give_up(const std::string& reason);
    void close(Phase next);
    void send_tick();

    std::unique_ptr<Transport> transport_;
    /** While it is set, it stands in the transport's place. */
    std::unique_ptr<NativeHost> native_;
    Reader& reader_;
    Events& events_;
    std::string url_, last_reason_;
    Transport::Headers headers_;
    Phase phase_ = Phase::Idle;
    Backoff backoff_;
    std::deque<std::string> inbox_;
    std::size_t inbox_bytes_ = 0;
    /** Why the connection ends once the inbox has been read. */
    std::optional<std::string> ending_;
    double now_s_ = 0, tick_due_s_ = 0, unsent_dt_s_ = 0, silent_s_ = 0;
    /** Unlike the silence, this runs on from one try to the next. */
    double until_hung_s_ = 0;
};

/** The id in a field, or 0. */
Id read_id(Json json);

}  // namespace tickmind
