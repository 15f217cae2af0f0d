using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>One decision's two layers of answers, baked and live, and the order in which they are tried.</summary>
    internal sealed class Decision
    {
        private const int MaxLiveRows = 1_000_000;

        public readonly string Name;
        private readonly Events events;
        private readonly int[] bins = new int[Definition.MaxFeatures];
        private readonly long[] sources = new long[Stats.SourceCount];
        private readonly Holds holds = new();
        private readonly Variation variation;
        private Policy live;
        private Rules liveRules; // null until the server has read the prompt
        private Report report; // null unless this connection's server has sent the policy
        private long badStates;

        public Decision(string name, Events events) => (Name, this.events, variation) = (name, events, new Variation(name));

        public Policy Baked { get; private set; }
        public string Toml { get; set; }

        /// <summary>How many cells the game has asked to have prepared; 0 for none.</summary>
        public int PreparedCells { get; set; }

        /// <summary>Null until there is a policy, from the game or the server.</summary>
        public Definition Definition { get; private set; }

        public Rules Rules => liveRules ?? (Baked ?? live).Rules;

        public void Load(Policy policy) =>
            (Baked, Definition, live, liveRules, report) = (policy, policy.Definition, null, null, null);

        public void DecideFor(
            object agent, State state, IReadOnlyList<string> allowed, double holdS, bool varies, double nowS, ref Answer answer)
        {
            var request = Check(state, allowed);
            Decide(request, ref answer);
            if (varies) variation.Vary(agent, request.Cell, ref answer);
            if (holdS > 0) holds.Keep(agent, request.Mask, holdS, nowS, ref answer);
            Count(answer.Source);
        }

        /// <summary>For the request that was read last, whose bins a student takes.</summary>
        public void Decide(in Request request, ref Answer answer, bool isReported = true)
        {
            var isAnswered = request.IsGood
                && (request.Rule != null || !Definition.HasText)
                && (Recall(request, ref answer) ?? Guess(request.Cell, request.Mask, isReported, ref answer));
            if (!isAnswered) Definition.FallBack(request.Mask, ref answer);
        }

        public Request Read(State state, IReadOnlyList<string> allowed)
        {
            var cell = Mask.TryRead(Definition, allowed, out var mask) ? Definition.Locate(state, bins) : Definition.NoCell;
            var request = new Request { Cell = cell, Given = mask, Mask = mask };
            if (request.IsGood) request.Rule = Rules.Apply(cell, bins, ref request.Mask);
            return request;
        }

        /// <summary>As <see cref="Read"/>, but counts a bad call, and logs the first.</summary>
        public Request Check(State state, IReadOnlyList<string> allowed)
        {
            var request = Read(state, allowed);
            if (!request.IsGood && badStates++ == 0) events.Log($"{Name}: {Fault(state, allowed)} (later bad states are only counted)");
            return request;
        }

        /// <summary>Why a call is bad.</summary>
        public string Fault(State state, IReadOnlyList<string> allowed) => Mask.TryRead(Definition, allowed, out _)
            ? Definition.Fault(state)
            : $"allowed must list one or more of {string.Join(", ", Definition.Actions)}; got [{string.Join(", ", allowed)}]";

        /// <summary>
        /// What needs no guessing: a rule, a single allowed action, an example or a live row. Null if none applies, and
        /// false if the one that does says nothing about the allowed actions.
        /// </summary>
        public bool? Recall(in Request request, ref Answer answer)
        {
            var (cell, mask, rule) = (request.Cell, request.Mask, request.Rule);
            if (rule != null)
            {
                Definition.Force(Source.Rule, rule.Action, Definition.Defaults, ref answer);
                answer.Reason = rule.Sentence;
                return true;
            }
            if (Mask.IsSingle(mask) && mask != Definition.All)
            {
                Definition.Force(Source.Forced, Mask.First(mask), Definition.Defaults, ref answer);
                return true;
            }
            if (Definition.HasText) return null;
            if (!Definition.Examples.TryGetValue(cell, out var example))
                return live?.Find(cell).TryAnswer(Definition, mask, ref answer);
            Definition.Force(Source.Forced, example.Action, example.Params, ref answer);
            return Mask.Has(mask, example.Action);
        }

        /// <summary>As <see cref="Recall"/>, from the baked table.</summary>
        public bool? RecallBaked(long cell, ulong mask, ref Answer answer) =>
            Baked?.Find(cell).TryAnswer(Definition, mask, ref answer);

        /// <summary>The cell's live row, or else its baked one, with all actions allowed. False if it has neither.</summary>
        public bool RecallModel(long cell, ref Answer answer) =>
            (live?.Find(cell).TryAnswer(Definition, Definition.All, ref answer) ?? RecallBaked(cell, Definition.All, ref answer)) != null;

        /// <summary>
        /// The live student, unless only the baked one is confident, with its opinion of the state that was read last.
        /// </summary>
        public Student Consult(ulong mask, ref Answer opinion)
        {
            var students = new[] { live?.Student, Baked?.Student }.Where(student => student != null).ToArray();
            foreach (var student in students)
            {
                if (student.TryAnswer(Definition, bins, mask, ref opinion, out _)) return student;
            }
            if (students.Length == 0) return null;
            students[0].TryAnswer(Definition, bins, mask, ref opinion, out var confidence);
            if (confidence == 0) opinion = default;
            return students[0];
        }

        /// <summary>The state that was read last, in words.</summary>
        public string Describe() => string.Join(
            "; ", Definition.Features.Select((feature, i) => feature.IsText ? null : feature.Describe(bins[i])).Where(w => w != null));

        public void Count(Source source) => sources[(int)source]++;

        public void AddTo(Stats stats)
        {
            for (var i = 0; i < sources.Length; i++) stats.Sources[i] += sources[i];
            stats.BadStates += badStates;
            stats.HoldsDropped += holds.Dropped;
            stats.LiveRows += live?.Table.Count ?? 0;
            stats.BakedRows += Baked?.Table.Count ?? 0;
        }

        /// <summary>The texts that go with a good state's cell; null if the decision has no such feature.</summary>
        public string[] Texts(State state) => Definition.HasText ? TextsOf(Definition, state) : null;

        public void SendDefinition(Link link)
        {
            link.Send(
                Baked != null ? Json.Message("define", ("definition", new JRaw(Baked.DefinitionJson)))
                : Toml != null ? Json.Message("define", ("toml", Toml), ("decision", Name))
                : Json.Message("follow", ("decision", Name)));
            Prepare(link);
        }

        public void Prepare(Link link)
        {
            if (PreparedCells != 0) link.Send(Json.Message("prepare", ("decision", Name), ("max_cells", PreparedCells)));
        }

        public void Learn(Push push)
        {
            if (push.Policy != null)
            {
                // One of another shape answers what was sent before the game loaded its own.
                if (Baked != null && push.Definition.Shape != Definition.Shape) return;
                (live, report, Definition) = (push.Policy, new Report(), Baked?.Definition ?? push.Definition);
                liveRules = null;
            }
            else if (push.Definition != live?.Definition) return;
            else if (push.IsAboutRules) liveRules = push.Rules;
            else if (push.Rows == null) live.Student = push.Student;
            else Learn(push.Rows);
        }

        public void SendReport(Link link, double realS)
        {
            if (report?.Take(Name, Definition, realS) is { } message) link.Send(message);
        }

        public void LoseConnection() => report = null;

        public static string Write(long cell) => cell.ToString(CultureInfo.InvariantCulture);

        private static string[] TextsOf(Definition definition, State state) =>
            definition.Features.Where(feature => feature.IsText).Select(feature => state.Get(feature.Key, 0).Text).ToArray();

        private bool Guess(long cell, ulong mask, bool isReported, ref Answer answer)
        {
            var (student, confidence) = (live?.Student, 0f);
            var isAnswered = student != null && student.TryAnswer(Definition, bins, mask, ref answer, out confidence);
            if (isReported) report?.Add(cell, mask, isMiss: student == null || confidence < student.Sure);
            return isAnswered || (RecallBaked(cell, mask, ref answer)
                ?? Baked?.Student?.TryAnswer(Definition, bins, mask, ref answer, out _)
                ?? false);
        }

        private void Learn(Dictionary<long, Row> rows)
        {
            foreach (var entry in rows)
            {
                if (entry.Value.IsAbsent) live.Table.Remove(entry.Key);
                else if (live.Table.Count < MaxLiveRows || live.Table.ContainsKey(entry.Key)) live.Table[entry.Key] = entry.Value;
                else events.Dropped++;
            }
        }
    }
}
