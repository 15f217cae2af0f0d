using System;
using System.Collections.Generic;
using System.Linq;
using static Tickmind.Tests.Check;

namespace Tickmind.Tests
{
    /// <summary>Actions, sentences and lore: against the real server, and a fake one for what that never sends.</summary>
    internal static class TalkTests
    {
        private const string Order = "Two ropes, please.", Sold = "You sold two ropes.";

        public static void AnActionRunsOnceBeforeTheFirstWordAndSentencesComeWhole()
        {
            using var game = new Game().Connect();
            var (talk, calls, sentences) = (game.Mind.Talk("A smith."), new List<string>(), new List<string>());
            Reply reply = null;
            var shop = Shop(arguments =>
            {
                calls.Add($"{string.Join(" ", arguments.Values)} [{reply.Text}]");
                return Sold;
            });
            talk.TokenEmitted += _ => sentences.AddRange(reply.TakeSentences());
            talk.Warm("It is noon.", shop.TalkActions);
            reply = talk.Say(Order, shop);
            game.Until(() => reply.Status == ReplyStatus.Done);
            Same((calls.Single(), reply.Action, reply.Result), ("True rope 2 []", "sell", Sold));
            Same(((bool)reply.Arguments["wrapped"], (string)reply.Arguments["item"], (int)reply.Arguments["count"]), (true, "rope", 2));
            That(sentences.Count > 0 && talk.Memory.Contains(Sold), talk.Memory);
            Same(string.Join("|", sentences.Concat(reply.TakeSentences())), "Dr. Ash made these.|Mind the knots!|Anything else?");
            Same((reply.TakeSentences().Count, game.ToString()), (0, ""));
        }

        public static void AFunctionThatThrowsLeavesNoAction()
        {
            using var game = new Game().Connect();
            var reply = game.Mind.Talk("A smith.").Say(Order, Shop(_ => throw new InvalidOperationException("no stock")));
            game.Until(() => reply.Status == ReplyStatus.Done);
            Same((reply.Action, reply.Arguments.Count, reply.Result, reply.Error.Message), (null, 0, null, "no stock"));
            game.UntilLogged("no stock");
        }

        public static void AResultIsRememberedOnceIfItsFunctionCancelsOrDisconnects()
        {
            foreach (var disconnects in new[] { false, true })
            {
                using var game = new Game().Connect();
                var talk = game.Mind.Talk("A smith.");
                Reply reply = null;
                reply = talk.Say(Order, Shop(_ =>
                {
                    if (disconnects) game.Mind.Disconnect();
                    else reply.Cancel();
                    return Sold;
                }));
                game.Until(() => reply.Status == ReplyStatus.Cancelled && (disconnects || talk.Memory?.Contains(Sold) == true));
                game.Mind.Disconnect();
                talk.Note("It rains.");
                game.Connect().Until(() => talk.Memory?.Contains("It rains.") == true);
                Same((reply.Action, reply.Result, talk.Memory.Split(Sold).Length - 1), ("sell", Sold, 1));
            }
        }

        public static void LoreComesAsTextsAndAsTheServersFiles()
        {
            using var game = new Game().Connect();
            var lore = new TalkOptions { Lore = new[] { "The mill burned down." }, LoreFiles = new[] { "town.txt" } };
            var talk = game.Mind.Talk("A smith.", lore);
            foreach (var (line, source) in new[] { ("What of the mill?", "lore[0]"), ("When does the ferry leave?", "town.txt") })
            {
                var reply = talk.Say(line);
                game.Until(() => reply.Status == ReplyStatus.Done);
                That(reply.Sources.Any(name => name.StartsWith(source)), line);
            }
        }

        public static void ACallRunsOnceAndNeverForACancelledReply()
        {
            using var game = new Game();
            using var server = new FakeServer(game).Accept();
            var (talk, calls) = (game.Mind.Talk("A smith."), 0);
            var shop = Shop(_ => $"Sale {++calls}.");
            var (cancelled, reply) = (talk.Say("One.", shop), talk.Say("Two.", shop));
            server.CatchUp();
            var ids = server.Received("say").Select(say => (string)say["id"]).ToArray();
            foreach (var id in ids.Append(ids[1])) server.Send($"{{'type': 'call', 'id': '{id}', 'action': 'sell'}}");
            server.CatchUp();
            Same((calls, cancelled.Action, reply.Action), (1, null, "sell"));
            Same((string)server.Received("result").Single()["text"], "Sale 1.");
        }

        public static void WhatNoServerHasSplitIsOneLastSentence()
        {
            using var game = new Game();
            var talk = game.Mind.Talk("A smith.", new TalkOptions { Lines = new[] { "Not now. Go." } });
            var written = talk.Say("Hello.");
            using var server = new FakeServer(game).Accept();
            Same(written.TakeSentences().Single(), "Not now. Go.");

            var old = talk.Say("Hello.");
            server.CatchUp();
            server.Send($"{{'type': 'said', 'id': '{server.Received("say")[0]["id"]}', 'status': 'done', 'text': 'Well. Met.'}}");
            server.CatchUp();
            Same((old.TakeSentences().Single(), old.Sources.Count, old.Arguments.Count), ("Well. Met.", 0, 0));

            var lost = talk.Say("Hello.");
            server.CatchUp();
            server.Send($"{{'type': 'token', 'id': '{server.Received("say")[1]["id"]}', 'text': 'Go. Go on ', 'sentences': ['Go.']}}");
            server.CatchUp();
            server.DropConnection();
            game.Until(() => lost.Status == ReplyStatus.Cancelled);
            Same(string.Join("|", lost.TakeSentences()), "Go.|Go on");
        }

        /// <summary>The arguments are not in the order of the alphabet.</summary>
        private static SayOptions Shop(Func<IReadOnlyDictionary<string, object>, string> run) => new()
        {
            Actions = new Dictionary<string, string> { ["chat"] = "chat" },
            TalkActions = new[]
            {
                new TalkAction("sell", "sell goods", run).Flag("wrapped").Choice("item", "potion", "rope").Range("count", 1, 20)
                    .Example("The usual.").Example("A red one!", ("item", "potion"), ("count", 1)),
                new TalkAction("buy", "buy goods").Choice("item", new Dictionary<string, string> { ["pelt_2"] = "a wolf pelt" }),
            },
        };
    }
}
