#pragma once

#include "TickmindCore/explanation.h"
#include "TickmindCore/export.h"
#include "TickmindCore/host.h"
#include "TickmindCore/library.h"
#include "TickmindCore/listener.h"
#include "TickmindCore/state.h"
#include "TickmindCore/stats.h"

namespace tickmind {

/** How to start a server: `command`, then `serve --port 0 --parent PID`, then `arguments`. */
struct ServerCommand {
    Texts command{"tickmind"};
    Texts arguments;
    /** What TICKMIND_TOKEN holds in the environment that the child inherits. */
    std::string token;
};

/** Answers from its copy of each policy, and keeps that up to date. No call waits for the model. For one thread. */
class TICKMIND_EXPORT Client {
public:
    /** Either may be null, on a platform that lacks it. */
    explicit Client(std::unique_ptr<Transport> transport = nullptr, std::unique_ptr<Process> process = nullptr);
    /** Disconnects, and stops a server that it started. */
    ~Client();
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;

    /** Call it once a frame. Tickets age by `game_dt_s`, which is 0 in a pause; retries go by `real_dt_s`. */
    void update(double game_dt_s, double real_dt_s, Listener& listener);

    /** Connects to a server that runs already, and again whenever the connection is lost. */
    void connect(std::string_view url = "http://127.0.0.1:8473", std::string_view token = "");
    /** Starts a server and connects to it, and again whenever it dies or hangs. */
    void start_server(ServerCommand server = {});
    /** Runs a model in the game's own process, in place of any server. It loads in the background. */
    void load_model(NativeLibrary library, ModelOptions model);
    /** Ends what one of those three began. What was learned stays. Unloading a model can take 200 ms. */
    void disconnect();
    bool connected() const;

    /** Takes the text of a policy.json. Returns the decision's name, or else nothing and says why in `error`. */
    std::optional<std::string> load_policy(std::string_view json, std::string& error);
    /** Uses a decision that the server was started with. It has no answers until the server has sent it. */
    void follow(std::string_view decision);
    /** Like `follow`, for the text of a decision file. If that has a name, it must be `decision`. */
    void define(std::string_view decision, std::string_view toml);

    /**
     * The best answer that is at hand, or an empty one for an unknown decision. The `agent` keeps it for `hold_s` game
     * seconds, while it stays allowed. `vary` draws the action from the probabilities, and an agent other than 0
     * always draws the same in the same cell. Only an agent's first hold allocates.
     */
    Answer decide(std::string_view decision, const State& state, const Texts* allowed = nullptr, Id agent = 0,
                  double hold_s = 0, bool vary = false);
    /**
     * The place of the candidate for which the action `prefer` is likeliest, if there is one. Each candidate is merged
     * into the state. In a tie, the one whose numbers are nearest 0 wins.
     */
    std::optional<std::size_t> choose(std::string_view decision, const State& state,
                                      const std::vector<State>& candidates, std::string_view prefer,
                                      const Texts* allowed = nullptr);
    /** Which stage answers this state, and why; nothing for an unknown decision. It asks and counts nothing. */
    std::optional<Explanation> explain(std::string_view decision, const State& state, const Texts* allowed = nullptr);
    /** Counts since the start, for one decision or for all. */
    Stats stats(std::string_view decision = "") const;
    /**
     * A ticket, which ends in `on_answered`; or 0 if too many are open. An `agent` other than 0 has one ticket for
     * a decision: the same request keeps it, and another makes it stale.
     */
    Id ask(std::string_view decision, const State& state, double within_s, Id agent = 0,
           const Texts* allowed = nullptr);
    /** Gives up a ticket, or stops a reply. One that is over is ignored. */
    void cancel(Id id);
    /** Asks ahead about a state that may come. It may be called in every frame, and does nothing while alone. */
    void expect(std::string_view decision, const State& state, double within_s, double likelihood = 1);
    /** Asks ahead about every cell, or a spread of them, on this and every later connection. */
    void prepare(std::string_view decision, std::optional<int> max_cells = std::nullopt);
    /** Tells the server how hot the device is, on this and every later connection. */
    void throttle(std::string_view level);

    /** Opens a conversation. It starts afresh if its memory cannot be read. */
    Id talk(Character character);
    /** A reply, which ends in `on_said` and cancels the one under way; or 0 for an unknown conversation. */
    Id say(Id talk, const Line& line);
    /** Tells the character what has happened. */
    void note(Id talk, std::string_view text);
    /** Has the model read ahead, as the player walks up. Give it the actions that the next line will have. */
    void warm(Id talk, std::string_view context = "", const TalkActions& actions = {});
    /** The conversation as JSON, for a saved game. Empty until the character has something to remember. */
    std::string memory(Id talk) const;
    void end(Id talk);

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace tickmind
