#include "link.h"

#include <charconv>
#include <cmath>

namespace tickmind {
namespace {

constexpr std::size_t most_message_bytes = 4'000'000;
constexpr std::size_t most_inbox_bytes = 128'000'000;  // room for a full table, which a server sends in one go
constexpr std::size_t bytes_an_update = 48'000;
// A message counts as at least this much, which bounds how many are held, and how many are read in an update.
constexpr std::size_t least_message_bytes = 128;
constexpr double hello_within_s = 10;
constexpr double longest_silence_s = 15;  // the server repeats its status every 3 s
constexpr double hung_after_s = 30;
constexpr double first_word_within_s = 120;
constexpr double longest_frame_s = 1;     // the rest of a longer one is the game's own stall
// Unreal's socket thread writes one message each time that it wakes, so a tick in every frame would crowd the rest.
constexpr double tick_every_s = 0.1;

std::size_t cost_bytes(const std::string& frame) {
    return frame.size() < least_message_bytes ? least_message_bytes : frame.size();
}

std::optional<std::string> socket_url(std::string_view url) {
    const std::size_t mark = url.find("://");
    const std::string_view scheme = url.substr(0, mark);
    const bool secure = scheme == "https" || scheme == "wss";
    if (mark == url.npos || !(secure || scheme == "http" || scheme == "ws")) return std::nullopt;
    std::string_view rest = url.substr(mark + 3);
    rest = rest.substr(0, rest.find_last_not_of('/') + 1);
    if (rest.empty()) return std::nullopt;
    return (secure ? "wss://" : "ws://") + std::string(rest) + "/v1/ws?policy=2";
}

}  // namespace

Link::Link(std::unique_ptr<Transport> transport, Reader& reader, Events& events)
    : transport_(std::move(transport)), reader_(reader), events_(events) {}

Link::~Link() {
    if (phase_ >= Phase::Opening && !native_) transport_->close();
}

void Link::connect(std::string_view url, std::string_view token) {
    disconnect();
    const auto address = socket_url(url);
    if (!transport_) return report_failure("this platform has no WebSockets, so only baked policies can answer");
    if (!address) return report_failure("a server's URL looks like http://127.0.0.1:8473; got " + json_text(url));
    if (token.find_first_of("\r\n") != token.npos) return report_failure("a token cannot have a line break in it");
    url_ = *address;
    headers_ = {{"Tickmind-Client", "unreal"}};  // libwebsockets adds an Origin, which alone would be refused
    if (!token.empty()) headers_.emplace_back("Authorization", "Bearer " + std::string(token));
    backoff_.reset();
    until_hung_s_ = first_word_within_s;
    phase_ = Phase::Waiting;
}

void Link::use(std::unique_ptr<NativeHost> native) {
    disconnect();
    native_ = std::move(native);
    backoff_.reset();
    phase_ = Phase::Waiting;
}

void Link::disconnect() {
    close(Phase::Idle);
    last_reason_.clear();
}

void Link::report_failure(std::string cause) {
    if (cause != last_reason_) events_.warn(cause);
    reader_.on_failed(cause);
    last_reason_ = std::move(cause);
}

void Link::update(double now_s, double game_dt_s) {
    const double waited_s = native_ ? 0 : std::fmin(now_s - now_s_, longest_frame_s);  // a library cannot hang up
    silent_s_ += waited_s;
    until_hung_s_ -= waited_s;
    now_s_ = now_s;
    if (connected()) unsent_dt_s_ += game_dt_s;
    if (phase_ == Phase::Waiting && backoff_.due(now_s)) open();
    read_frames();
    if (ending_ && inbox_.empty()) give_up(*std::exchange(ending_, std::nullopt));
    if (phase_ == Phase::Opening && silent_s_ > hello_within_s) give_up("it did not say hello");
    if (connected() && silent_s_ > longest_silence_s) give_up("it has fallen silent");
    if (connected() && now_s >= tick_due_s_) send_tick();
}

bool Link::send(std::string_view type, Fields fields) {
    if (!connected()) return false;
    const std::string frame = fields.text("type", type).dump();
    if (frame.size() > most_message_bytes) {
        events_.warn("a message of type " + json_text(type) + " is over the server's limit of 4 MB, and was not sent");
        return false;
    }
    if (type == "ask" && unsent_dt_s_ > 0) send_tick();  // or time from before the ticket would count against it
    if (native_) {
        native_->send(frame);
    } else if (!ending_) {
        transport_->send(frame);
    }
    return true;
}

void Link::send_tick() {
    tick_due_s_ = now_s_ + tick_every_s;
    send("tick", Fields().number("dt", std::exchange(unsent_dt_s_, 0)));
}

void Link::on_frame(std::string text) {
    if (ending_) return;
    if (inbox_bytes_ + cost_bytes(text) > most_inbox_bytes) return on_closed("it sent more than the game could read");
    inbox_bytes_ += cost_bytes(text);
    inbox_.push_back(std::move(text));
}

void Link::on_closed(std::string reason) {
    if (!ending_) ending_ = std::move(reason);
}

void Link::open() {
    phase_ = Phase::Opening;
    silent_s_ = 0;
    backoff_.begin(now_s_);
    if (!native_) return transport_->open(url_, headers_, *this);
    const std::string fault = native_->open();
    if (fault.empty()) return;
    close(Phase::Idle);
    report_failure(fault);
}

std::optional<std::string> Link::next_frame() {
    if (native_) return native_->poll();
    if (inbox_.empty()) return std::nullopt;
    std::string frame = std::move(inbox_.front());
    inbox_.pop_front();
    inbox_bytes_ -= cost_bytes(frame);
    return frame;
}

void Link::read_frames() {
    for (std::size_t spent = 0; spent < bytes_an_update;) {
        const std::optional<std::string> frame = next_frame();
        if (!frame) return;
        spent += cost_bytes(*frame);
        silent_s_ = 0;
        until_hung_s_ = hung_after_s;
        read(*frame);
    }
}

void Link::read(const std::string& frame) {
    if (frame.size() > most_message_bytes) return events_.warn("the host sent a message of over 4 MB");
    const Document document(frame);
    const Json message = document.root();
    const std::string type = message["type"].text_or_empty();
    if (type.empty()) return events_.warn("the host sent something that is not a message");
    if (connected()) return reader_.on_message(type, message);
    if (type != "hello") return give_up("it did not say hello: " + message["message"].text_or_empty());
    if (message["protocol"].number() != 1.0) {
        return give_up("it speaks protocol " + message["protocol"].dump() + ", and this plugin speaks 1");
    }
    phase_ = Phase::Connected;
    last_reason_.clear();
    tick_due_s_ = unsent_dt_s_ = 0;
    reader_.on_connected();
}

void Link::give_up(const std::string& reason) {
    if (native_) {
        close(Phase::Idle);
        return report_failure("the native library is of no use: " + reason);
    }
    backoff_.fail(now_s_);
    close(Phase::Waiting);
    report_failure("no connection to " + url_ + ", and trying again: " + reason);
}

void Link::close(Phase next) {
    const Phase before = std::exchange(phase_, next);
    if (before >= Phase::Opening && !native_) transport_->close();
    native_.reset();
    inbox_.clear();
    inbox_bytes_ = 0;
    ending_.reset();
    if (before == Phase::Connected) reader_.on_lost();
}

Id read_id(Json json) {
    const std::string_view text = json.text().value_or("");
    Id id = 0;
    return std::from_chars(text.data(), text.data() + text.size(), id).ptr == text.data() + text.size() ? id : 0;
}

}  // namespace tickmind
