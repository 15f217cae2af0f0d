using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Threading;
using static Tickmind.Tests.Check;
using static Tickmind.Tests.Game;

namespace Tickmind.Tests
{
    /// <summary>What goes over the wire, and what the real server cannot be made to say.</summary>
    internal static class ScriptedTests
    {
        public static void AnotherProtocolIsRefused()
        {
            using var game = new Game();
            using var server = new FakeServer(game).Accept(protocol: 2);
            game.UntilLogged("its protocol must be 1");
            That(!game.Mind.IsConnected);
        }

        public static void BrokenMessagesAreDroppedAndUnknownOnesIgnored()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            var ticket = game.Mind.Ask("field", Somewhere(), 999);
            server.CatchUp();
            string[] broken =
            {
                "", "[]", "{'type': 7}", "{'type': 'cells'", "{'type': 'status'}", new('[', 99),
                "{'type': 'policy', 'decision': 'other', 'policy': {}}",
                "{'type': 'cells', 'decision': 'field', 'table': {'1': {'action': 'fly'}}}",
                "{'type': 'student', 'decision': 'field', 'student': {'voters': [[]]}}",
                $"{{'type': 'answer', 'id': '{server.Received("ask")[0]["id"]}', 'status': 'ready', 'answer': 3}}",
            };
            foreach (var message in broken.Append("{'type': 'news'}").Append("{'type': 'token', 'id': '99'}")) server.Send(message);
            server.CatchUp();
            Same((game.Log.Count, ticket.Status), (broken.Length, TicketStatus.Failed), game);
        }

        public static void ALateAnswerIsDropped()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            var ticket = game.Mind.Ask("field", Somewhere(), 999);
            server.CatchUp();
            var id = (string)server.Received("ask")[0]["id"];
            game.Mind.Update(999);
            server.Send($"{{'type': 'answer', 'id': '{id}', 'status': 'ready', 'answer': {{'action': 'left'}}}}");
            server.CatchUp();
            Same((ticket.Status, ticket.Answer.Action, (string)server.Received("cancel").Single()["id"]), (TicketStatus.Stale, null, id));
        }

        public static void ACrowdSendsOneMissAndOneExpectation()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            for (var agent = 0; agent < 1000; agent++)
            {
                game.Mind.Decide("field", Somewhere());
                game.Mind.Expect("field", Somewhere(), 1);
            }
            server.CatchUp();
            var report = server.Received("report").Single();
            Same((report["misses"].Count(), (int)report["calls"], report["sample"].Count()), (1, 1000, 4));
            Same((string)server.Received("expect").Single()["cell"], (string)report["misses"][0]);
        }

        public static void RowsOutlastTheConnectionUntilTheNextPolicy()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            var ticket = game.Mind.Ask("field", Somewhere(), 999);
            server.CatchUp();
            var cell = server.Received("ask")[0]["cell"];
            server.Send($"{{'type': 'cells', 'decision': 'field', 'table': {{'{cell}': {{'action': 'right'}}}}}}");
            server.CatchUp();
            server.DropConnection();
            game.Until(() => !game.Mind.IsConnected);
            Same((ticket.Status, game.Decide("field", Somewhere())), (TicketStatus.Failed, "right (Cache)"));

            SendPolicy(server.Accept());
            Same((server.Received("define").Length, game.Decide("field", Somewhere())), (2, "stay (Fallback)"));
        }

        public static void TheServersRulesHoldUntilTheyAreWithdrawnAndTheirCellsAreNoMisses()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            server.Send("{'type': 'rules', 'decision': 'field', 'rules': [{'action': 'left', 'when': {'x': [1]}, 'sentence': 'Go.'}]}");
            server.Send("{'type': 'rules', 'decision': 'field', 'rules': [{'action': 'fly'}]}");
            server.CatchUp();
            game.UntilLogged("rule 1: its action");
            Same(game.Decide("field", Somewhere()), "left (Rule)");
            game.Mind.Expect("field", Somewhere(), 9);
            var ticket = game.Mind.Ask("field", Somewhere(), 999);
            server.CatchUp();
            Same((ticket.Answer.Reason, new[] { "report", "ask", "expect" }.SelectMany(server.Received).Count()), ("Go.", 0));
            server.Send("{'type': 'rules', 'decision': 'field', 'rules': null}");
            server.CatchUp();
            Same(game.Decide("field", Somewhere()), "stay (Fallback)");
        }

        public static void ATicketKeepsTheServersSource()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            foreach (var (word, source) in new[] { ("rule", Source.Rule), ("guess", Source.Guess) })
            {
                var ticket = game.Mind.Ask("field", Somewhere(), 999);
                server.CatchUp();
                var id = server.Received("ask").Last()["id"];
                server.Send($"{{'type': 'answer', 'id': '{id}', 'status': 'ready', 'answer': {{'action': 'left', 'source': '{word}'}}}}");
                server.CatchUp();
                Same(ticket.Answer.Source, source);
            }
        }

        public static void ANullRowIsRemoved()
        {
            using var game = new Game(Setting("field"));
            using var server = ServerWithPolicy(game);
            game.Mind.Decide("field", Somewhere());
            server.CatchUp();
            var cell = server.Received("report")[0]["misses"][0];
            foreach (var (row, answer) in new[] { ("{'action': 'right'}", "right (Cache)"), ("null", "stay (Fallback)") })
            {
                server.Send($"{{'type': 'cells', 'decision': 'field', 'table': {{'{cell}': {row}}}}}");
                server.CatchUp();
                Same(game.Decide("field", Somewhere()), answer);
            }
        }

        public static void WhatWasAskedForAloneIsSentOnConnecting()
        {
            using var game = new Game(Setting("field"));
            game.Mind.Prepare("field", 300);
            game.Mind.Throttle("serious");
            game.Mind.Talk("A smith.").Note("It rains.");
            using var server = ServerWithPolicy(game);
            Same((int)server.Received("prepare").Single()["max_cells"], 300);
            Same((string)server.Received("throttle")[0]["level"], "serious");
            Same((string)server.Received("note").Single()["talk"], (string)server.Received("talk").Single()["talk"]);
        }

        public static void AFloodIsSpreadOverFrames()
        {
            using var game = new Game();
            using var server = new FakeServer(game).Accept();
            var statuses = 0;
            game.Mind.ModelChanged += _ => statuses++;
            for (var i = 0; i < 1000; i++) server.Send($"{{'type': 'status', 'status': 'loading', 'stage': '{i}'}}");
            Thread.Sleep(500);
            Same(statuses, 0);
            game.Mind.Update(0);
            That(statuses < 1000);
            game.Until(() => statuses == 1000);
        }

        public static void TheBakedRowStandsInForAModelThatCannotAnswer()
        {
            using var game = new Game(Setting("keeper"));
            using var server = new FakeServer(game).Accept();
            string[] failures = { "'answer', 'status': 'failed'", "'error', 'status': 429", "'status', 'status': 'loading'" };
            foreach (var message in failures)
            {
                var ticket = game.Mind.Ask("keeper", Shot(-2), 999);
                server.CatchUp();
                server.Send($"{{'type': {message}, 'id': '{server.Received("ask").Last()["id"]}'}}");
                game.Until(() => ticket.Status != TicketStatus.Pending);
                Same(ticket.Answer.ToString(), "left (Cache)", message);
            }
            var prompt = game.Mind.Ask("keeper", Shot(-2), 999);
            game.Mind.Update(0);
            Same(prompt.Answer.ToString(), "left (Cache)");
            server.CatchUp();
            Same((server.Received("ask").Length, server.Received("cancel").Length, server.Received("expect").Length), (3, 1, 1));
            game.Mind.Ask("keeper", Shot(-2), 999);
            game.Until(() => server.Received("ask").Length == 4);
        }

        public static void ARefusedLineGetsTheWriters()
        {
            using var game = new Game();
            using var server = new FakeServer(game).Accept();
            var reply = game.Mind.Talk("", new TalkOptions { Lines = new[] { "Not now." } }).Say("Hello.");
            server.CatchUp();
            server.Send($"{{'type': 'error', 'status': 404, 'id': '{server.Received("say")[0]["id"]}'}}");
            server.CatchUp();
            Same((reply.Status, reply.Text, reply.Source), (ReplyStatus.Done, "Not now.", "writer"));
        }

        public static void ASilentServerIsLeftButAStallOfTheGameDoesNotCount()
        {
            using var game = new Game();
            using var server = new FakeServer(game).Accept();
            foreach (var (frames, eachS) in new[] { (1, 600), (8, 1), (8, 1) })
            {
                game.CountSilence(frames, eachS);
                server.CatchUp();
            }
            Same(game.ToString(), "");
            game.CountSilence(16, 1);
            game.UntilLogged("fallen silent");
            That(!game.Mind.IsConnected);
            server.Accept();
        }

        public static void AStartedServerThatHangsIsKilledAndStartedAgain()
        {
            using var game = new Game();
            using var server = new FakeServer(game, connects: false);
            var pidFile = Path.Combine(Setting("scratch"), "hung.pid");
            game.Mind.StartServer(new[] { "sh", "-c", $"trap '' TERM; echo $$ >'{pidFile}'; echo {server.Url}; exec sleep 600" });
            server.Accept();
            var child = Process.GetProcessById(int.Parse(File.ReadAllText(pidFile)));
            game.CountSilence(31, 1);
            game.UntilLogged("hangs");
            game.Until(() => child.HasExited && File.ReadAllText(pidFile).Trim() != $"{child.Id}");
        }

        public static void ARepeatedStatusIsNoChange()
        {
            using var game = new Game();
            using var server = new FakeServer(game).Accept();
            var changes = 0;
            game.Mind.ModelChanged += _ => changes++;
            for (var i = 0; i < 3; i++) server.Send("{'type': 'status', 'status': 'loading', 'progress': 0.5}");
            server.CatchUp();
            Same(changes, 2);
        }

        private static State Somewhere() => Spot(new State(), 1, 1, new Random(0));

        private static FakeServer ServerWithPolicy(Game game) => SendPolicy(new FakeServer(game).Accept());

        private static FakeServer SendPolicy(FakeServer server)
        {
            server.Send($"{{'type': 'policy', 'decision': 'field', 'policy': {File.ReadAllText(Setting("field"))}}}");
            server.CatchUp();
            return server;
        }
    }
}
