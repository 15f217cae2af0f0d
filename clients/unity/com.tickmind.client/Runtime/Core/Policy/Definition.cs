using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>A decision's features, actions, params and examples. Immutable.</summary>
    internal sealed class Definition
    {
        public const int MaxFeatures = 64, MaxActions = 62, MaxParams = 16;
        public const long NoCell = -1;
        private const long MaxCells = 1L << 62;

        public readonly string Name;
        public readonly Feature[] Features;
        public readonly string[] Actions, ParamNames;
        public readonly IReadOnlyList<string> ActionList;
        public readonly float[] Lows, Highs, Defaults;
        public readonly ulong All;
        public readonly bool HasText;
        public readonly Dictionary<long, Row> Examples = new();

        /// <summary>How many rules it has. A policy lists them again, with their bins by number.</summary>
        public readonly int WrittenRules;

        /// <summary>Equal for definitions whose cells, actions and params mean the same.</summary>
        public readonly string Shape;

        private readonly int fallback;

        public Definition(JToken token)
        {
            var fields = token.Object("the decision");
            Name = fields["name"].Text("the decision's name");
            Features = Entries(fields, "features", 1, MaxFeatures).Select(f => Feature.Read(f.Name, f.Value)).ToArray();
            HasText = Features.Any(feature => feature.IsText);
            if (Features.Aggregate(1.0, (cells, feature) => cells * feature.Bins) > MaxCells)
                throw new FormatException("the features make more than 2^62 cells");

            Actions = Entries(fields, "actions", 1, MaxActions).Select(action => string.Intern(action.Name)).ToArray();
            ActionList = Array.AsReadOnly(Actions);
            All = (1UL << Actions.Length) - 1;
            fallback = ReadAction(fields["fallback"], "the fallback");

            var ranges = Entries(fields, "params", 0, MaxParams);
            ParamNames = Array.ConvertAll(ranges, range => range.Name);
            float[] Each(string key) => Array.ConvertAll(
                ranges, range => (float)range.Value.Object("a param")[key].Number($"\"{key}\" of param \"{range.Name}\""));
            (Lows, Highs, Defaults) = (Each("low"), Each("high"), Each("default"));

            WrittenRules = (fields["rules"] as JArray)?.Count ?? 0;
            var features = Features.Select(feature => $"{feature.Key}: {feature.Expected}");
            Shape = new JArray(new JArray(features), new JArray(Actions), new JArray(ParamNames)).Compact();
            if (HasText) return; // such examples are for one text each, and the server matches them
            foreach (var example in fields["examples"].List("examples")) AddExample(example.Object("an example"));
        }

        public int IndexOf(string action)
        {
            for (var i = 0; i < Actions.Length; i++)
            {
                if (Actions[i] == action) return i;
            }
            return -1;
        }

        /// <summary>The state's cell, or <see cref="NoCell"/>. Leaves each feature's bin in bins.</summary>
        public long Locate(State state, int[] bins)
        {
            if (state == null) return NoCell;
            var cell = 0L;
            for (var i = 0; i < Features.Length; i++)
            {
                var feature = Features[i];
                if ((bins[i] = feature.Bin(in state.Get(feature.Key, i))) == Feature.Bad) return NoCell;
                cell = cell * feature.Bins + bins[i];
            }
            return cell;
        }

        /// <summary>Why a state has no cell.</summary>
        public string Fault(State state)
        {
            if (state == null) return "the state is null";
            var bad = Features.First(feature => feature.Bin(state.Get(feature.Key, 0)) == Feature.Bad);
            return $"feature \"{bad.Key}\" must be {bad.Expected}; got {state.Get(bad.Key, 0)}";
        }

        public void FallBack(ulong mask, ref Answer answer) =>
            answer.Set(this, Source.Fallback, Mask.Has(mask, fallback) ? fallback : Mask.First(mask), Defaults);

        public void Force(Source source, int action, float[] values, ref Answer answer)
        {
            answer.Set(this, source, action, values);
            answer.HasShares = true;
            unsafe
            {
                for (var i = 0; i < Actions.Length; i++) answer.Shares[i] = i == action ? 1 : 0;
            }
        }

        public int ReadAction(JToken token, string what = "an action") =>
            IndexOf(token.TextOrNull()) is var action and >= 0
                ? action
                : throw token.Mismatch(what, $"one of {string.Join(", ", Actions)}");

        /// <summary>From values by name. One that is left out has its default.</summary>
        public float[] ReadParams(JToken token) =>
            ParamNames.Select((name, i) => (float)((token as JObject)?[name]?.Number("a param") ?? Defaults[i])).ToArray();

        private static JProperty[] Entries(JObject fields, string key, int least, int most)
        {
            var entries = fields[key].Object(key).Properties().ToArray();
            return entries.Length >= least && entries.Length <= most
                ? entries
                : throw new FormatException($"there must be {least} to {most} {key}; got {entries.Length}");
        }

        private void AddExample(JObject example)
        {
            var state = new State();
            foreach (var entry in example["state"].Object("an example's state").Properties())
            {
                var (key, value) = (entry.Name, entry.Value);
                if (value.IsNumber()) state.Set(key, (double)value);
                else if (value.Type == JTokenType.Boolean) state.Set(key, (bool)value);
                else if (value is JArray { Count: 2 } pair) state.Set(key, pair[0].Number("dx"), pair[1].Number("dy"));
                else state.Set(key, value.TextOrNull());
            }
            var cell = Locate(state, new int[Features.Length]);
            if (cell == NoCell) throw new FormatException($"in an example, {Fault(state)}");
            if (!Examples.ContainsKey(cell))
                Examples[cell] = new Row(ReadAction(example["action"]), null, ReadParams(example["params"]));
        }
    }
}
