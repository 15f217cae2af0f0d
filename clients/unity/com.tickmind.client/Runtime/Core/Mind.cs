using System;
using System.Collections.Generic;

namespace Tickmind
{
    /// <summary>
    /// A game's decisions and conversations, with a model or alone. Use it from one thread. No method waits for the
    /// model, and events fire only inside <see cref="Update"/>.
    /// </summary>
    public sealed class Mind : IDisposable
    {
        /// <summary>Where `tickmind serve` listens unless told otherwise.</summary>
        public const string DefaultUrl = "http://127.0.0.1:8473";

        private const int MaxUnknownNames = 256, UsualPreparedCells = 2000, MaxPreparedCells = 1_000_000;
        private readonly Events events = new();
        private readonly HashSet<string> unknown = new();
        private readonly Chooser chooser = new();
        private readonly Session session;
        private bool isUpdating;

        /// <summary>A mind that is alone, and starts no thread until it is given a server.</summary>
        public Mind() => session = new Session(events);

        /// <summary>A ticket is ready.</summary>
        public event Action<Ticket> Answered
        {
            add => session.Tickets.Answered += value;
            remove => session.Tickets.Answered -= value;
        }

        /// <summary>A ticket went stale or failed.</summary>
        public event Action<Ticket> Unanswered
        {
            add => session.Tickets.Unanswered += value;
            remove => session.Tickets.Unanswered -= value;
        }

        /// <summary>A connection was made (true) or lost (false).</summary>
        public event Action<bool> ConnectionChanged
        {
            add => session.ConnectionChanged += value;
            remove => session.ConnectionChanged -= value;
        }

        /// <summary><see cref="Model"/> has changed.</summary>
        public event Action<ModelStatus> ModelChanged
        {
            add => session.ModelChanged += value;
            remove => session.ModelChanged -= value;
        }

        /// <summary>Something is amiss, and this line says what.</summary>
        public event Action<string> Logged
        {
            add => events.Logged += value;
            remove => events.Logged -= value;
        }

        /// <summary>Whether there is a server or a native library to talk to.</summary>
        public bool IsConnected => session.Link.IsOpen;

        /// <summary>True until the mind is given a server or a model, and again after <see cref="Disconnect"/>.</summary>
        public bool IsAlone => !session.Link.HasHost;

        /// <summary>How the model stands; null until there is a status.</summary>
        public ModelStatus Model => session.Model;

        /// <summary>How many tickets, expectations, notes, rows, messages and events were lost to a full queue.</summary>
        public long Dropped => events.Dropped;

        /// <summary>Answers from this policy at once, and has any server go on learning its decision.</summary>
        public void Load(Policy policy)
        {
            var decision = session.Add((policy ?? throw new ArgumentNullException(nameof(policy))).Name);
            decision.Load(policy);
            decision.SendDefinition(session.Link);
        }

        /// <summary>Takes up a decision that the server has. Its answers are empty until the server has sent it.</summary>
        public void Follow(string decision)
        {
            if (session.Find(decision) == null) session.Add(decision).SendDefinition(session.Link);
        }

        /// <summary>As <see cref="Follow"/>, for the text of a decision file. A `name` in it must be this one.</summary>
        public void Define(string decision, string toml)
        {
            var added = session.Add(decision);
            if (added.Toml == (toml ?? throw new ArgumentNullException(nameof(toml)))) return;
            added.Toml = toml;
            if (added.Baked == null) added.SendDefinition(session.Link);
            else events.Log($"{decision}: the TOML is not used, since a loaded policy defines this decision");
        }

        /// <summary>Whether the decision has answers: at once if it was loaded, and else when the server has sent it.</summary>
        public bool IsDefined(string decision) => session.Find(decision)?.Definition != null;

        /// <summary>
        /// The best answer to be had right now. Once warm, it allocates nothing. The agent keeps its answer for `hold` game
        /// seconds, while that stays allowed. `vary` draws the action from the probabilities, and one agent always draws the
        /// same in the same cell.
        /// </summary>
        public Answer Decide(
            string decision, State state, IReadOnlyList<string> allowed = null, object agent = null, double hold = 0, bool vary = false)
        {
            var answer = default(Answer);
            Defined(decision)?.DecideFor(agent, state, allowed, hold, vary, session.GameS, ref answer);
            return answer;
        }

        /// <summary>
        /// The index of the candidate for which the action `prefer` is likeliest; -1 if there is none. Each candidate's
        /// features are merged into the state. In a tie, the one whose numbers are nearest 0 wins.
        /// </summary>
        public int Choose(
            string decision, State state, IReadOnlyList<State> candidates, string prefer, IReadOnlyList<string> allowed = null)
        {
            if (Defined(decision) is not { } found || candidates == null) return -1;
            var action = found.Definition.IndexOf(prefer);
            if (action >= 0) return chooser.Choose(found, state, candidates, action, allowed);
            if (unknown.Count < MaxUnknownNames && unknown.Add($"{decision}: {prefer}"))
                events.Log($"{decision}: prefer must be one of {string.Join(", ", found.Definition.Actions)}; got \"{prefer}\"");
            return -1;
        }

        /// <summary>Which stage answers this state, and why; null for an unknown decision. It asks and counts nothing.</summary>
        public Explanation Explain(string decision, State state, IReadOnlyList<string> allowed = null) =>
            Defined(decision) is { } found ? new Explanation(found, state, allowed) : null;

        /// <summary>Counts since the start, for one decision or for all.</summary>
        public Stats Stats(string decision = null) => session.Count(decision);

        /// <summary>
        /// A ticket for the model's own answer, good for `within` game seconds. An agent has one for each decision:
        /// asking the same again keeps it, and asking something else makes it stale.
        /// </summary>
        public Ticket Ask(
            string decision, State state, double within, object agent = null, IReadOnlyList<string> allowed = null) =>
            session.Tickets.Ask(decision, Defined(decision), state, within, agent, allowed);

        /// <summary>This state may be needed within that many game seconds: asks ahead. May be called every frame.</summary>
        public void Expect(string decision, State state, double within, double likelihood = 1)
        {
            if (Defined(decision) is { } found) session.Foresight.Expect(found, state, within, likelihood);
        }

        /// <summary>Asks ahead about every cell, or about those that train the student best, on each connection.</summary>
        public void Prepare(string decision, int maxCells = UsualPreparedCells)
        {
            if (decision != null) Follow(decision);
            if (Known(decision) is not { } found) return;
            found.PreparedCells = maxCells > 0 ? Math.Min(maxCells, MaxPreparedCells) : UsualPreparedCells;
            found.Prepare(session.Link);
        }

        /// <summary>Reports the device's heat by iOS's or Android's names, or "low_battery", on each connection.</summary>
        public void Throttle(string level) => session.Throttle(level);

        /// <summary>A new conversation with that character. End it when it is no longer needed.</summary>
        public Conversation Talk(string persona, TalkOptions options = null) =>
            session.Talk(persona, options ?? new TalkOptions());

        /// <summary>Connects to a server that is running or will be, in place of any other, and reconnects.</summary>
        public void Connect(string url = DefaultUrl, string token = null) => session.Use(new Connector(url, null, token));

        /// <summary>
        /// Starts a server in place of any other, connects, and restarts it if it dies or hangs. The command is an
        /// executable and its leading arguments, by default `tickmind`. The other arguments are for `serve`.
        /// </summary>
        public void StartServer(IEnumerable<string> command = null, IEnumerable<string> arguments = null)
        {
            var child = new ServerProcess(command ?? Array.Empty<string>(), arguments ?? Array.Empty<string>());
            session.Use(new Connector(null, child, Environment.GetEnvironmentVariable("TICKMIND_TOKEN")));
        }

        /// <summary>
        /// Runs a GGUF file in the game's own process, in place of any server. It loads in the background. With 0 threads
        /// the library chooses. The store is a file in which answers are kept for the next launch.
        /// </summary>
        public void LoadModel(string path, int threads = 0, string store = null) => session.Use(new NativeHost(path, threads, store));

        /// <summary>
        /// Leaves the server, and stops it if this mind started it; or unloads the model, which can take 200 ms. What was
        /// learned goes on answering.
        /// </summary>
        public void Disconnect() => session.Use(null);

        /// <summary>The same as <see cref="Disconnect"/>.</summary>
        public void Dispose() => Disconnect();

        /// <summary>Call once a frame with its game seconds. Takes in a bounded share of what has come, and fires events.</summary>
        public void Update(double dt)
        {
            if (isUpdating) return;
            isUpdating = true;
            try
            {
                session.Update(dt > 0 && !double.IsInfinity(dt) ? dt : 0);
                events.Flush();
            }
            finally
            {
                isUpdating = false;
            }
        }

        private Decision Defined(string name) => Known(name) is { Definition: not null } decision ? decision : null;

        private Decision Known(string name)
        {
            var decision = session.Find(name);
            if (decision == null && unknown.Count < MaxUnknownNames && unknown.Add(name))
                events.Log($"there is no decision \"{name}\"; call Load, Follow or Define first");
            return decision;
        }
    }
}
