using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickmind
{
    /// <summary>Why a state gets the answer that it does, from <see cref="Mind.Explain"/>. It prints as text.</summary>
    public sealed class Explanation
    {
        private readonly List<(string Stage, string Reason)> why = new();

        internal Explanation(Decision decision, State state, IReadOnlyList<string> allowed)
        {
            var (request, answer) = (decision.Read(state, allowed), default(Answer));
            decision.Decide(request, ref answer, isReported: false);
            (Decision, Cell, Answer, Rule) = (decision.Name, request.Cell, answer, decision.Rules.NumberOf(request.Rule));
            if (!request.IsGood)
            {
                why.Add(("fallback", decision.Fault(state, allowed)));
                return;
            }
            Words = decision.Describe();
            ExplainRules(decision, request);
            if (!decision.Definition.HasText) ExplainStages(decision, request);
            else if (request.Rule == null) why.Add(("fallback", "a decision with a Text feature is for Ask"));
        }

        /// <summary>The decision's name.</summary>
        public string Decision { get; }

        /// <summary>The state's cell; -1 for a bad call.</summary>
        public long Cell { get; }

        /// <summary>Each feature with the words of its bin.</summary>
        public string Words { get; } = "";

        /// <summary>What <see cref="Mind.Decide"/> would give.</summary>
        public Answer Answer { get; }

        /// <summary>The place, from 1, of the rule that answers; 0 if none does.</summary>
        public int Rule { get; }

        /// <summary>A reason for each stage, up to the one that answers.</summary>
        public IReadOnlyList<(string Stage, string Reason)> Why => why;

        /// <summary>The model's answer for the cell, with all actions allowed; empty if it has given none.</summary>
        public Answer Model { get; private set; }

        /// <summary>The student's answer, however unsure; empty if it has none.</summary>
        public Answer Student { get; private set; }

        /// <summary>All of it, in a few lines.</summary>
        public override string ToString()
        {
            var lines = new List<string> { $"{Decision}, cell {Cell}: {Words}", Answer.ToString() };
            lines.AddRange(why.Select(step => $"  {step.Stage}: {step.Reason}"));
            foreach (var (who, scored) in new[] { ("model", Model), ("student", Student) })
            {
                var scores = scored.Actions.Select(action => FormattableString.Invariant($"{action} {scored.Probability(action):F3}"));
                if (scored.HasShares) lines.Add($"scores of the {who}: {string.Join(", ", scores)}");
            }
            return string.Join("\n", lines);
        }

        private void ExplainRules(Decision decision, Request request)
        {
            var forbidden = decision.Definition.Actions.Where((_, action) => Mask.Has(request.Given & ~request.Mask, action));
            if (request.Mask != request.Given) why.Add(("never", $"the rules forbid {string.Join(", ", forbidden)} here"));
            var origin = request.Rule?.Sentence is { } sentence ? $"read from \"{sentence}\"" : "which is written";
            if (request.Rule != null) why.Add(("rule", $"rule {Rule}, {origin}"));
            else if (!decision.Rules.IsEmpty) why.Add(("rule", "none answers here"));
        }

        private void ExplainStages(Decision decision, Request request)
        {
            var (model, opinion) = (default(Answer), default(Answer));
            var hasRow = decision.Definition.Examples.ContainsKey(request.Cell) || decision.RecallModel(request.Cell, ref model);
            var student = decision.Consult(request.Mask, ref opinion);
            (Model, Student) = (model, opinion);
            var source = Answer.Source;
            if (source == Source.Rule) return;
            if (source == Source.Forced)
            {
                why.Add(("forced", Mask.IsSingle(request.Mask) ? "it is the only action allowed" : "an example lies in this cell"));
                return;
            }
            why.Add(("cache",
                source == Source.Cache ? "the model has answered this cell"
                : !hasRow ? "no model has answered this cell"
                : source == Source.Student ? "the live student comes before a baked row"
                : "the model's answer is not allowed here"));
            if (source == Source.Student || !hasRow)
            {
                why.Add(("student", student == null ? "there is none" : FormattableString.Invariant(
                    $"its confidence is {opinion.Confidence ?? 0:F3}, and it answers from {student.Threshold:F3}")));
            }
            if (source == Source.Fallback) why.Add(("fallback", "nothing else answers"));
        }
    }
}
