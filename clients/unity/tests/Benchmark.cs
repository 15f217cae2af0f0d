using System;
using System.Diagnostics;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind.Tests
{
    /// <summary>Times a decide from each policy in the settings, with the setting of its state, and prints JSON.</summary>
    internal static class Benchmark
    {
        private const int Agents = 10_000, Rounds = 31;

        public static void Run()
        {
            var results = new JObject();
            foreach (var (source, file) in Program.Settings) results[source] = Measure(source, (string)file);
            Console.WriteLine(results);
        }

        private static JObject Measure(string source, string file)
        {
            using var game = new Game(file);
            var (rng, state, expected, hits) = (new Random(0), new State(), Enum.Parse<Source>(source), 0);
            var (sides, numbers) = (new[] { "a", "b", "c" }, new double[Agents + 4]);
            for (var i = 0; i < numbers.Length; i++) numbers[i] = 20 * rng.NextDouble();
            void Round()
            {
                hits = 0;
                for (var i = 0; i < Agents; i++)
                {
                    state.Set("x", numbers[i]).Set("y", numbers[i + 1]).Set("noise", numbers[i + 2] / 4)
                        .Set("side", sides[i % 3]).Set("lit", i % 2 == 0).Set("at", numbers[i + 3] - 10, numbers[i + 4] - 10);
                    if (game.Mind.Decide("field", state).Source == expected) hits++;
                }
            }

            var bytes = Check.WarmBytes(Round);
            var roundsMs = Enumerable.Range(0, Rounds).Select(_ =>
            {
                var clock = Stopwatch.StartNew();
                Round();
                return clock.Elapsed.TotalMilliseconds;
            }).OrderBy(ms => ms).ToArray();
            Check.Same(hits, Agents, "answers from " + source);
            return new JObject { ["us"] = roundsMs[Rounds / 2] * 1000 / Agents, ["bytes"] = (double)bytes / Agents };
        }
    }
}
