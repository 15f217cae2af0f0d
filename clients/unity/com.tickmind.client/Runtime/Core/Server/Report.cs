using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>A decision's misses, and the sample for the audit. All room is taken at the start.</summary>
    internal sealed class Report
    {
        private const int MaxMisses = 1024, MaxRecent = 4096, SampleSize = 4;
        private const double RepeatS = 1, QuietS = 0.25;

        // A dictionary, since a set cannot be given a capacity in .NET Standard 2.0.
        private readonly Dictionary<long, bool> recent = new(MaxRecent);
        private readonly List<long> unsent = new(MaxMisses);
        private readonly Queue<(long Cell, double AtS)> sent = new(MaxRecent);
        private readonly (long Cell, ulong Mask)[] sample = new (long, ulong)[SampleSize];
        private readonly Random rng = new();
        private int calls;
        private double takenS;

        /// <summary>A miss that finds no room is not lost for good: it comes again if the game still meets it.</summary>
        public void Add(long cell, ulong mask, bool isMiss)
        {
            if (calls == int.MaxValue) return;
            var place = ++calls <= SampleSize ? calls - 1 : rng.Next(calls);
            if (place < SampleSize) sample[place] = (cell, mask);
            if (!isMiss || unsent.Count == MaxMisses || recent.Count == MaxRecent || recent.ContainsKey(cell)) return;
            recent[cell] = true;
            unsent.Add(cell);
        }

        /// <summary>The message, if one is due.</summary>
        public JObject Take(string decision, Definition definition, double realS)
        {
            while (sent.Count > 0 && realS - sent.Peek().AtS >= RepeatS) recent.Remove(sent.Dequeue().Cell);
            if (unsent.Count == 0 && (calls == 0 || realS - takenS < QuietS)) return null;

            var drawn = new JArray();
            foreach (var (cell, mask) in sample.Take(calls))
            {
                var call = new JObject { ["cell"] = Decision.Write(cell) };
                if (Mask.Write(definition, mask) is { } allowed) call["allowed"] = allowed;
                drawn.Add(call);
            }
            var misses = new JArray(unsent.Select(Decision.Write));
            var message = Json.Message("report", ("decision", decision), ("misses", misses), ("calls", calls), ("sample", drawn));
            foreach (var cell in unsent) sent.Enqueue((cell, realS));
            unsent.Clear();
            (calls, takenS) = (0, realS);
            return message;
        }
    }
}
