using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>One decision's two layers of answers, baked and live, and the order in which they are tried.</summary>
    internal sealed class Decision
    {
        private const int MaxLiveRows = 500_000;

        public readonly string Name;
        private readonly Events events;
        private readonly int[] bins = new int[Definition.MaxFeatures];
        private Policy live;
        private Rules liveRules; // null until the server has read the prompt
        private Report report; // null unless this connection's server has sent the policy
        private bool hasWarned;

        public Decision(string name, Events events) => (Name, this.events) = (name, events);

        public Policy Baked { get; private set; }
        public string Toml { get; set; }

        /// <summary>How many cells the game has asked to have prepared; 0 for none.</summary>
        public int PreparedCells { get; set; }

        /// <summary>Null until there is a policy, from the game or the server.</summary>
        public Definition Definition { get; private set; }

        public void Load(Policy policy) =>
            (Baked, Definition, live, liveRules, report) = (policy, policy.Definition, null, null, null);

        public void Decide(State state, IReadOnlyList<string> allowed, ref Answer answer)
        {
            var isAnswered = TryRead(state, allowed, out var cell, out var mask, out var rule)
                && (rule != null || !Definition.HasText)
                && (Recall(cell, mask, rule, ref answer) ?? Guess(cell, mask, ref answer));
            if (!isAnswered) Definition.FallBack(mask, ref answer);
        }

        /// <summary>
        /// Gives the mask as the rules have narrowed it, and the rule that answers, if any. False for a bad state or list,
        /// and the first is logged. The mask is usable all the same.
        /// </summary>
        public bool TryRead(State state, IReadOnlyList<string> allowed, out long cell, out ulong mask, out Rule rule)
        {
            var isValid = Mask.TryRead(Definition, allowed, out mask);
            cell = Definition.Locate(state, bins);
            var isGood = isValid && cell != Definition.NoCell;
            rule = isGood ? (liveRules ?? (Baked ?? live).Rules).Apply(cell, bins, ref mask) : null;
            if (isGood) return true;
            if (hasWarned) return false;
            hasWarned = true;
            var fault = isValid
                ? Definition.Fault(state)
                : $"allowed must list one or more of {string.Join(", ", Definition.Actions)}; "
                    + $"got [{string.Join(", ", allowed)}]";
            events.Log($"{Name}: {fault} (later bad states are not logged)");
            return false;
        }

        /// <summary>
        /// What needs no guessing: a rule, a single allowed action, an example or a live row. Null if none applies, and
        /// false if the one that does says nothing about the allowed actions.
        /// </summary>
        public bool? Recall(long cell, ulong mask, Rule rule, ref Answer answer)
        {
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

        private bool Guess(long cell, ulong mask, ref Answer answer)
        {
            var (student, confidence) = (live?.Student, 0f);
            var isAnswered = student != null && student.TryAnswer(Definition, bins, mask, ref answer, out confidence);
            report?.Add(cell, mask, isMiss: student == null || confidence < student.Sure);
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
