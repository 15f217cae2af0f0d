using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind.Tests
{
    /// <summary>Plays one of clients/conformance/scripts.json. The README there has the format.</summary>
    internal sealed class ScriptPlayer : IDisposable
    {
        private const string Model = "scripted.gguf";

        private readonly Mind mind = new();
        private readonly StandIn library = new(Model);
        private readonly List<string> ids = new(), unsaid = new();
        private readonly Dictionary<string, Ticket> tickets = new();
        private readonly Dictionary<string, (Reply Reply, List<string> Sentences)> replies = new();
        private Conversation conversation;
        private int runs;

        /// <summary>The step's result, or null.</summary>
        public JToken Take(JToken step)
        {
            string Text(string key) => (string)step[key];
            var (decision, agent) = (Text("decision"), (long?)step["agent"]);
            var (state, allowed) = (step["state"] is { } given ? ConformanceTests.Read(given) : null, ConformanceTests.Allowed(step));
            switch (Text("do"))
            {
                case "load": mind.Load(Game.Parse(File.ReadAllText(Path.Combine(Game.Setting("conformance"), Text("policy"))))); break;
                case "connect": mind.LoadModel(Model); break;
                case "disconnect": mind.Disconnect(); break;
                case "host": Say(step["message"].ToString()); break;
                case "frame": return Frame((double)step["dt"]);
                case "follow": mind.Follow(decision); break;
                case "define": mind.Define(decision, Text("toml")); break;
                case "prepare": mind.Prepare(decision, (int)step["max_cells"]); break;
                case "throttle": mind.Throttle(Text("level")); break;
                case "expect": mind.Expect(decision, state, (double)step["within"], (double)step["likelihood"]); break;
                case "ask": tickets[Text("name")] = mind.Ask(decision, state, (double)step["within"], agent, allowed); break;
                case "cancel" when tickets.TryGetValue(Text("name"), out var ticket): ticket.Cancel(); break;
                case "cancel": replies[Text("name")].Reply.Cancel(); break;
                case "decide": return Write(mind.Decide(decision, state, allowed, agent, (double?)step["hold"] ?? 0, step["vary"] != null));
                case "choose":
                    var chosen = mind.Choose(decision, state, step["candidates"].Select(ConformanceTests.Read).ToArray(), Text("prefer"));
                    return new JObject { ["chosen"] = chosen < 0 ? null : (int?)chosen };
                case "explain": return Write(mind.Explain(decision, state, allowed));
                case "stats": return Write(mind.Stats());
                case "talk":
                    var options = new TalkOptions { Lines = step["lines"].Values<string>(), Memory = Text("memory") };
                    conversation = mind.Talk(Text("persona"), options);
                    break;
                case "say": replies[Text("name")] = (conversation.Say(Text("text"), Offer(step["run"])), new List<string>()); break;
                case "note": conversation.Note(Text("text")); break;
                case "warm": conversation.Warm(Text("context")); break;
                case "end": conversation.End(); break;
            }
            return null;
        }

        public void Dispose() => mind.Dispose();

        private void Say(string message)
        {
            for (var i = 0; i < ids.Count; i++) message = message.Replace($"\"${i + 1}\"", $"\"{ids[i]}\"");
            if (library.IsOpen) library.Say(message);
            else unsaid.Add(message);
        }

        private SayOptions Offer(JToken result)
        {
            string Run(IReadOnlyDictionary<string, object> arguments)
            {
                runs++;
                return result.Type == JTokenType.String ? (string)result : throw new InvalidOperationException();
            }
            return result == null ? null : new SayOptions { TalkActions = new[] { new TalkAction("sell", "sell", Run).Range("count", 1, 20) } };
        }

        private JObject Frame(double dt)
        {
            mind.Update(dt);
            unsaid.ForEach(library.Say);
            unsaid.Clear();
            for (var i = 0; i < 4; i++) mind.Update(0);
            var sent = library.TakeHeard().ToArray();
            ids.AddRange(sent.SelectMany(m => new[] { (string)m["talk"], (string)m["id"] }).Except(ids.Append(null)).ToArray());
            return new JObject
            {
                ["sent"] = new JArray(sent),
                ["tickets"] = Table(tickets.Keys, name => Write(tickets[name])),
                ["replies"] = Table(replies.Keys, name => Write(replies[name].Reply, replies[name].Sentences)),
                ["memory"] = conversation?.Memory is { } memory ? JObject.Parse(memory) : null,
                ["status"] = mind.Model?.Status ?? "",
                ["runs"] = runs,
            };
        }

        private static string Word(Enum value) => value.ToString().ToLowerInvariant();

        private static JObject Table(IEnumerable<string> keys, Func<string, JToken> value) =>
            new(keys.Select(key => new JProperty(key, value(key))));

        private static JObject Shares(Answer answer) =>
            answer.Confidence == null ? null : Table(answer.Actions, action => answer.Probability(action));

        private static JObject Write(Answer answer) =>
            new() { ["action"] = answer.Action, ["source"] = Word(answer.Source), ["probabilities"] = Shares(answer) };

        private static JObject Write(Ticket ticket)
        {
            var written = Write(ticket.Answer);
            written["status"] = Word(ticket.Status);
            return written;
        }

        private static JObject Write(Reply reply, List<string> sentences)
        {
            sentences.AddRange(reply.TakeSentences());
            return new JObject
            {
                ["status"] = reply.Status < ReplyStatus.Done ? "pending" : Word(reply.Status),
                ["text"] = reply.Text,
                ["action"] = reply.Action ?? "",
                ["arguments"] = Table(reply.Arguments.Keys, name => new JValue(reply.Arguments[name])),
                ["result"] = reply.Result ?? "",
                ["source"] = reply.Source,
                ["sentences"] = new JArray(sentences),
            };
        }

        private static JObject Write(Explanation told)
        {
            var written = Write(told.Answer);
            Check.That(told.Why.All(step => told.ToString().Contains(step.Reason)));
            (written["cell"], written["words"], written["rule"]) = (told.Cell.ToString(), told.Words, told.Rule);
            written["stages"] = new JArray(told.Why.Select(step => step.Stage));
            written["why"] = new JObject(told.Why.Select(step => new JProperty(step.Stage, step.Reason)));
            written["scores"] = new JObject { ["model"] = Shares(told.Model), ["student"] = Shares(told.Student) };
            return written;
        }

        private static JObject Write(Stats stats) => new()
        {
            ["time"] = stats.Time,
            ["decisions"] = stats.Decisions,
            ["sources"] = new JObject(Enum.GetValues<Source>().Select(source => new JProperty(Word(source), stats.Count(source)))),
            ["bad_states"] = stats.BadStates,
            ["holds_dropped"] = stats.HoldsDropped,
            ["cache"] = new JObject { ["size"] = stats.LiveRows, ["baked"] = stats.BakedRows },
            ["tickets"] = new JObject(new[] { "open", "taken", "stale", "failed", "cancelled" }
                .Select((word, status) => new JProperty(word, stats.Tickets((TicketStatus)status)))),
        };
    }
}
