using System;
using System.Collections.Generic;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>Where an answer came from.</summary>
    public enum Source
    {
        /// <summary>The answer is empty: the decision is unknown, or the ticket is not ready.</summary>
        None,
        /// <summary>Nothing better was to be had.</summary>
        Fallback,
        /// <summary>An example fixes the cell, or only one action was allowed.</summary>
        Forced,
        /// <summary>The model's earlier answer for this cell.</summary>
        Cache,
        /// <summary>The small network that imitates the model.</summary>
        Student,
        /// <summary>The model, for this ticket.</summary>
        Model,
        /// <summary>A rule that the designer wrote, or that was read from the prompt.</summary>
        Rule,
        /// <summary>A student of the server's that is not proven yet, but beats the fallback.</summary>
        Guess,
    }

    /// <summary>An action and where it came from. It carries its own numbers, so it may be kept and copied.</summary>
    public unsafe struct Answer
    {
        internal fixed float Shares[Definition.MaxActions];
        internal fixed float Params[Definition.MaxParams];
        internal Definition Definition;
        internal int Choice;

        /// <summary>The chosen action; null if the answer is empty.</summary>
        public readonly string Action => Definition?.Actions[Choice];

        /// <summary>Where the answer came from.</summary>
        public Source Source { readonly get; internal set; }

        /// <summary>The action's probability; null where probabilities are unknown.</summary>
        public readonly float? Confidence => HasShares ? Shares[Choice] : (float?)null;

        /// <summary>The sentence that a rule was read from, or why a ticket's model chose so; else null.</summary>
        public string Reason { readonly get; internal set; }

        /// <summary>All of the decision's actions, in their declared order.</summary>
        public readonly IReadOnlyList<string> Actions => Definition?.ActionList ?? Array.Empty<string>();

        internal bool HasShares { readonly get; set; }

        /// <summary>0 for an action that was not allowed. Where they are unknown, the chosen action has 1.</summary>
        public readonly float Probability(string action) => Share(Definition?.IndexOf(action) ?? -1);

        /// <summary>A param's value; NaN if the decision has none of that name.</summary>
        public readonly float Param(string name)
        {
            var place = Definition == null ? -1 : Array.IndexOf(Definition.ParamNames, name);
            return place < 0 ? float.NaN : Params[place];
        }

        /// <summary>The action and its source, for a log.</summary>
        public override readonly string ToString() => Definition == null ? "no answer" : $"{Action} ({Source})";

        internal readonly float Share(int action) => action < 0 ? 0 : HasShares ? Shares[action] : action == Choice ? 1 : 0;

        /// <summary>Starts afresh, with no probabilities.</summary>
        internal void Set(Definition definition, Source source, int choice, float[] values)
        {
            (Definition, Source, Choice, HasShares) = (definition, source, choice, false);
            for (var i = 0; i < values.Length; i++) Params[i] = values[i];
        }

        /// <summary>Cuts the probabilities down to the mask. Returns the share that the allowed actions had.</summary>
        internal float Restrict(ulong mask)
        {
            var (count, total, likeliest) = (Definition.Actions.Length, 0f, 0);
            for (var i = 0; i < count; i++)
            {
                if (!Mask.Has(mask, i)) Shares[i] = 0;
                if (Shares[i] > Shares[likeliest]) likeliest = i;
                total += Shares[i];
            }
            if (!(total > 0)) return 0;
            for (var i = 0; i < count; i++) Shares[i] /= total;
            if (!Mask.Has(mask, Choice)) Choice = likeliest;
            return total;
        }

        internal static Answer Read(JToken token, Definition definition)
        {
            var fields = token.Object("an answer");
            var source = fields["source"].TextOrNull() switch
            {
                "fallback" => Source.Fallback,
                "forced" => Source.Forced,
                "cache" or "near" => Source.Cache,
                "student" => Source.Student,
                "rule" => Source.Rule,
                "guess" => Source.Guess,
                _ => Source.Model,
            };
            var answer = new Answer { Reason = fields["reason"].TextOrNull() };
            answer.Set(definition, source, definition.ReadAction(fields["action"]), definition.ReadParams(fields["params"]));
            if (fields["probabilities"] is JObject shares)
            {
                answer.HasShares = true;
                for (var i = 0; i < definition.Actions.Length; i++)
                    answer.Shares[i] = (float)(shares[definition.Actions[i]]?.Number("a probability") ?? 0);
            }
            return answer;
        }
    }
}
