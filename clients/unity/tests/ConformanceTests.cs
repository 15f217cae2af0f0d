using System.Collections.Generic;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;
using static Tickmind.Tests.Check;

namespace Tickmind.Tests
{
    internal static class ConformanceTests
    {
        public static void EveryAnswerConforms()
        {
            foreach (var cases in Cases("decide").GroupBy(example => (string)example["policy"]))
            {
                var (mind, name) = Load(cases.Key);
                foreach (var example in cases)
                {
                    var (answer, expected, what) = (Decide(mind, name, example), example["answer"], example["name"]);
                    Same(answer.Action, (string)expected["action"], what);
                    Same(answer.Source.ToString().ToLowerInvariant(), (string)expected["source"], what);
                    Same(answer.Reason, (string)expected["reason"], what);
                    Near(answer.Confidence ?? -1, (double?)expected["confidence"] ?? -1, what);
                    var shares = expected["probabilities"] as JObject ?? new JObject { [answer.Action] = 1 };
                    foreach (var action in answer.Actions) Near(answer.Probability(action), (double?)shares[action] ?? 0, what);
                    foreach (var (key, value) in (JObject)expected["params"]) Near(answer.Param(key), (double)value, what);
                }
            }
        }

        public static void EveryBlendConforms()
        {
            foreach (var example in Cases("blend"))
            {
                var (mind, name) = Load((string)example["policy"]);
                var blend = new Blend((float)example["half_life"]);
                foreach (var step in example["steps"])
                {
                    blend.Update(Decide(mind, name, step), (float)step["dt"]);
                    foreach (var (action, weight) in (JObject)step["weights"]) Near(blend[action], (double)weight, step);
                }
            }
        }

        public static void EveryBrokenPolicyIsRefused()
        {
            foreach (var example in Cases("refused"))
                That(!Policy.TryParse((string)example["text"], out _, out var error) && error != "", example["name"]);
        }

        public static void EveryDefinitionIsSentInItsOrder()
        {
            foreach (var example in Cases("define"))
            {
                using var game = new Game(Path.Combine(Game.Setting("conformance"), (string)example["policy"]));
                using var server = new FakeServer(game).Accept();
                server.CatchUp();
                var (sent, order) = (server.Received("define").Single()["definition"], example["order"]);
                foreach (var part in new[] { "features", "actions", "params" }) SameKeys(sent[part], order[part]);
                foreach (var (key, levels) in (JObject)order["levels"]) SameKeys(sent["params"][key]["levels"], levels);
            }
        }

        public static void APolicyWithFloatsForIntegersTakesTheServersRows()
        {
            var example = Cases("decide").First(found => (string)found["policy"] == "sorted.policy.json");
            var cells = JObject.Parse(Text("sorted.policy.json"))["table"].Select(row => ((JProperty)row).Name);
            var rows = string.Join(", ", cells.Select(key => $"'{key}': {{'action': 'run', 'params': [11, 12]}}"));
            var policy = Text("sorted.policy.json").Replace("[3.0, 1.0, -2.0]", "[3, 1, -2]");
            using var game = new Game(Path.Combine(Game.Setting("conformance"), "sorted.policy.json"));
            using var server = new FakeServer(game).Accept();
            server.Send($"{{'type': 'policy', 'decision': 'sorted', 'policy': {policy}}}");
            server.Send($"{{'type': 'cells', 'decision': 'sorted', 'table': {{{rows}}}}}");
            server.CatchUp();
            Near(Decide(game.Mind, "sorted", example).Param("angle"), 12);
        }

        public static void ADecideAllocatesNothingInAnyCase()
        {
            Source[] usual = { Source.Fallback, Source.Forced, Source.Cache, Source.Student };
            AllocatesNothing("mixed.policy.json", usual);
            AllocatesNothing("ruled.policy.json", usual.Append(Source.Rule));
        }

        public static void HoldVaryAndChooseAllocateNothingOnceWarm()
        {
            var (mind, name) = Load("guard.policy.json");
            var (state, agents) = (new State().Set("distance", 15).Set("armed", true), new object[] { null, 7, "Ada", new() });
            var candidates = new[] { new State().Set("distance", 9), new State().Set("distance", 1) };
            Same(WarmBytes(() =>
            {
                foreach (var agent in agents) mind.Decide(name, state, null, agent, 1, true);
                mind.Choose(name, state, candidates, "attack");
                mind.Update(2);
            }), 0);
        }

        public static void APolicyThatHasLostItsWrittenRulesIsRefused()
        {
            var policy = JObject.Parse(Text("forbidding.policy.json"));
            policy.Remove("rules");
            That(!Policy.TryParse(policy.ToString(), out _, out var error) && error.Contains("3 written rules; got 0"), error);
        }

        private static void AllocatesNothing(string file, IEnumerable<Source> expected)
        {
            var (mind, name) = Load(file);
            var calls = Cases("decide").Where(example => (string)example["policy"] == file)
                .Select(example => (State: Read(example["state"]), Allowed: Allowed(example))).ToArray();
            var (blend, sources) = (new Blend(), new HashSet<Source>());
            var bytes = WarmBytes(() =>
            {
                foreach (var (state, allowed) in calls)
                {
                    var answer = mind.Decide(name, state.Set("unused", 1), allowed);
                    blend.Update(answer, 0.01f);
                    sources.Add(answer.Source);
                    mind.Update(0.01);
                }
            });
            That(sources.SetEquals(expected));
            Same(bytes, 0);
        }

        private static void SameKeys(JToken table, JToken names) =>
            Same(string.Join(", ", ((JObject)table).Properties().Select(entry => entry.Name)), string.Join(", ", names));

        private static JArray Cases(string kind)
        {
            using var reader = new JsonTextReader(new StringReader(Text("cases.json")));
            reader.DateParseHandling = DateParseHandling.None;
            var cases = (JArray)JObject.Load(reader)[kind];
            That(cases.Count > 0);
            return cases;
        }

        private static string Text(string file) => File.ReadAllText(Path.Combine(Game.Setting("conformance"), file));

        private static (Mind, string) Load(string file)
        {
            var (mind, policy) = (new Mind(), Game.Parse(Text(file)));
            mind.Load(policy);
            return (mind, policy.Name);
        }

        private static Answer Decide(Mind mind, string name, JToken call) => mind.Decide(name, Read(call["state"]), Allowed(call));

        internal static string[] Allowed(JToken call) => (call["allowed"] as JArray)?.Select(action => (string)action).ToArray();

        internal static State Read(JToken fields)
        {
            var state = new State();
            foreach (var (key, value) in (JObject)fields)
            {
                if (Number(value) is { } number) state.Set(key, number);
                else if (value.Type == JTokenType.Boolean) state.Set(key, (bool)value);
                else if (value.Type is JTokenType.String or JTokenType.Null) state.Set(key, (string)value);
                else if (value is JArray { Count: 2 } pair && Number(pair[0]) is { } dx && Number(pair[1]) is { } dy)
                    state.Set(key, dx, dy);
            }
            return state;
        }

        private static double? Number(JToken value) => (string)(value as JObject)?["number"] switch
        {
            "nan" => double.NaN,
            "inf" => double.PositiveInfinity,
            "-inf" => double.NegativeInfinity,
            _ => value.Type is JTokenType.Integer or JTokenType.Float ? (double)value : null,
        };
    }
}
