using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>A decision's rules. Written ones come before the examples, and read ones after them. Immutable.</summary>
    internal sealed class Rules
    {
        private const int MaxOfAKind = 256;

        private readonly Definition definition;
        private readonly List<Rule> written = new(), read = new();

        /// <summary>From a policy's `rules`, which may be missing.</summary>
        public Rules(JToken token, Definition definition)
        {
            this.definition = definition;
            foreach (var item in token.IsNull() ? new JArray() : token.List("\"rules\""))
            {
                try
                {
                    var rule = new Rule(item.Object("it"), definition);
                    var kind = rule.Sentence == null ? written : read;
                    if (kind.Count == MaxOfAKind)
                        throw new FormatException($"there may be at most {MaxOfAKind} written rules, and as many that were read");
                    kind.Add(rule);
                }
                catch (FormatException error)
                {
                    throw new FormatException($"rule {written.Count + read.Count + 1}: {error.Message}");
                }
            }
            if (written.Count != definition.WrittenRules)
            {
                throw new FormatException(
                    $"\"rules\" must have the decision's {definition.WrittenRules} written rules; got {written.Count}");
            }
        }

        public bool IsEmpty => written.Count + read.Count == 0;

        /// <summary>Its place in the list, from 1; 0 for null.</summary>
        public int NumberOf(Rule rule) =>
            rule == null ? 0 : 1 + (rule.Sentence == null ? written.IndexOf(rule) : written.Count + read.IndexOf(rule));

        /// <summary>Narrows the mask. Returns the rule that answers, or null.</summary>
        public Rule Apply(long cell, int[] bins, ref ulong mask)
        {
            var rule = First(written, bins, ref mask);
            if (rule != null || read.Count == 0) return rule;
            var hasExample = definition.Examples.TryGetValue(cell, out var example) && Mask.Has(mask, example.Action);
            return hasExample ? null : First(read, bins, ref mask);
        }

        /// <summary>The last action is never taken away, since a character must do something.</summary>
        private static Rule First(List<Rule> rules, int[] bins, ref ulong mask)
        {
            foreach (var rule in rules)
            {
                if (rule.Never && !Mask.IsSingle(mask) && rule.Holds(bins)) mask &= ~(1UL << rule.Action);
            }
            foreach (var rule in rules)
            {
                if (!rule.Never && Mask.Has(mask, rule.Action) && rule.Holds(bins)) return rule;
            }
            return null;
        }
    }

    /// <summary>Takes or forbids an action. Each condition has a bit mask of bins for each feature that it tests.</summary>
    internal sealed class Rule
    {
        public readonly int Action;
        public readonly bool Never;

        /// <summary>The part of the prompt that it was read from; null for a written rule.</summary>
        public readonly string Sentence;

        private readonly (int Feature, BitArray Bins)[] when, unless;

        public Rule(JObject fields, Definition definition)
        {
            Action = definition.ReadAction(fields["action"], "its action");
            var never = fields["never"] ?? false;
            Never = never.Type == JTokenType.Boolean ? (bool)never : throw never.Mismatch("\"never\"", "true or false");
            Sentence = fields["sentence"].IsNull() ? null : fields["sentence"].Text("\"sentence\"");
            (when, unless) = (ReadCondition(fields, "when", definition), ReadCondition(fields, "unless", definition));
        }

        public bool Holds(int[] bins) => Meets(when, bins) && (unless.Length == 0 || !Meets(unless, bins));

        private static bool Meets((int Feature, BitArray Bins)[] condition, int[] bins)
        {
            foreach (var (feature, some) in condition)
            {
                if (!some[bins[feature]]) return false;
            }
            return true;
        }

        private static (int, BitArray)[] ReadCondition(JObject fields, string part, Definition definition) =>
            (fields[part] ?? new JObject()).Object($"\"{part}\"").Properties().Select(test => ReadTest(test, definition)).ToArray();

        private static (int, BitArray) ReadTest(JProperty test, Definition definition)
        {
            var place = Array.FindIndex(definition.Features, feature => feature.Key == test.Name && !feature.IsText);
            if (place < 0) throw new FormatException($"there is no feature \"{test.Name}\" that a rule can test");
            var bins = new BitArray(definition.Features[place].Bins);
            bool IsBin(JToken bin) => bin.IsNumber() && (double)bin >= 0 && (double)bin < bins.Length && (double)bin % 1 == 0;
            if (test.Value is not JArray { Count: > 0 } listed || !listed.All(IsBin))
                throw test.Value.Mismatch($"feature \"{test.Name}\"", $"given one or more bins below {bins.Length}");
            foreach (var bin in listed) bins[(int)bin] = true;
            return (place, bins);
        }
    }
}
