using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using static Tickmind.Tests.Check;
using static Tickmind.Tests.Game;

namespace Tickmind.Tests
{
    /// <summary>Against the real server, over the scripted model of tests/clients/stand_in.py.</summary>
    internal static class LiveTests
    {
        private const string Slow = @"
            prompt = 'Wait.'
            fallback = 'no'
            features = { n = { edges = [1, 2, 3, 4] }, why = { type = 'text' } }
            actions = { yes = 'agree', no = 'refuse' }";

        public static void AFollowedDecisionFillsItsTable()
        {
            using var game = new Game();
            game.Mind.Follow("keeper");
            game.Mind.Throttle("nominal");
            Same(game.Decide("keeper", Shot(2)), "no answer");
            game.Connect().Until(() => game.Decide("keeper", Shot(2)) == "right (Cache)");
            game.Mind.Expect("keeper", Shot(-2), 5);
            game.Mind.Prepare("keeper");
            game.Until(() => game.Mind.Model?.Status == "ready" && game.Decide("keeper", Shot(-2)) == "left (Cache)");
            Same(game.ToString(), "");
        }

        public static void RulesHoldWithAServer()
        {
            using var game = new Game(Path.Combine(Setting("conformance"), "ruled.policy.json")).Connect();
            game.Until(() => game.Mind.Model?.Status == "ready");
            var mustNotRun = new State().Set("wounds", 1.5).Set("kind", "elf").Set("armed", true).Set("foe", -9, 0);
            game.Mind.Expect("ruled", mustNotRun, 5);
            var ticket = game.Mind.Ask("ruled", mustNotRun, 999);
            game.Until(() => ticket.Status != TicketStatus.Pending);
            Same((ticket.Answer.Action, ticket.Answer.Probability("run")), ("hide", 0f));
            game.Mind.Define("written", Slow + "\n[[rules]]\naction = 'yes'\nwhen = { n = { from = 2 } }");
            game.Until(() => game.Mind.Decide("written", new State().Set("n", 3).Set("why", "")).Source == Source.Rule);
            That(game.Log.All(line => line.Contains("written")), game);
        }

        public static void AStudentIsPushedAndAllocatesNothing()
        {
            using var game = new Game(Setting("field")).Connect();
            var (state, rng, answers, agreed) = (new State(), new Random(0), 0, 0);
            void Roam()
            {
                for (var agent = 0; agent < 2; agent++)
                {
                    double x = 20 * rng.NextDouble(), y = 20 * rng.NextDouble();
                    var answer = game.Mind.Decide("field", Spot(state, x, y, rng));
                    if (answer.Source != Source.Student) continue;
                    answers++;
                    if (answer.Action == (x < 7 ? "left" : y < 10 ? "right" : "stay")) agreed++;
                }
            }
            game.Until(() =>
            {
                Same(WarmBytes(Roam), 0);
                return answers >= 100;
            });
            That(agreed > 0.7 * answers, $"{agreed} of {answers}");
            Same(game.ToString(), "");
        }

        public static void TicketsAreAnsweredKeptOutdatedAndCancelled()
        {
            static State Case(double n, string why) => new State().Set("n", n).Set("why", why);
            using var game = new Game();
            var (mind, answered) = (game.Mind, new List<Ticket>());
            mind.Answered += answered.Add;
            mind.Define("slow", Slow);
            game.Connect().Until(() => mind.IsDefined("slow"));

            var outdated = mind.Ask("slow", Case(0, "so"), 999, "guard");
            var ticket = mind.Ask("slow", Case(2, "so"), double.PositiveInfinity, "guard");
            Same(mind.Ask("slow", Case(2.5, "so"), 999, "guard"), ticket);
            var (late, cancelled) = (mind.Ask("slow", Case(0, "late"), 0.01), mind.Ask("slow", Case(0, "no"), 999));
            cancelled.Cancel();
            game.Until(() => ticket.Status != TicketStatus.Pending);
            Same($"{late.Status} {cancelled.Status} {outdated.Status}", "Stale Cancelled Stale");
            Same(answered.Single().Answer.ToString(), "yes (Model)");
            Same(game.ToString(), "");
        }

        public static void TalkStreamsAndItsMemoryIsSaved()
        {
            using var game = new Game().Connect();
            var (talk, tokens) = (game.Mind.Talk("A smith."), new List<string>());
            talk.TokenEmitted += tokens.Add;
            talk.Warm();
            var reply = talk.Say("Grüß dich.", new SayOptions { Context = "It is day 1.", MaxTokens = 50, Seed = 1 });
            string saved = null;
            talk.Finished += _ => saved = talk.Memory ?? "";
            game.Until(() => saved != null);
            That(saved.Contains("Line 1."), saved);
            Same((reply.Status, reply.Text.Trim()), (ReplyStatus.Done, "Line 1. You said: Grüß dich."));
            Same(string.Concat(tokens), reply.Text);
            talk.End();

            talk = game.Mind.Talk("A smith.", new TalkOptions { Memory = talk.Memory });
            var endless = talk.Say("Go on.");
            game.Until(() => endless.Status == ReplyStatus.Speaking);
            reply = talk.Say("Stop.", new SayOptions { Actions = new Dictionary<string, string> { ["nod"] = "nod" } });
            game.Until(() => reply.Status == ReplyStatus.Done);
            Same((endless.Status, reply.Action), (ReplyStatus.Cancelled, "nod"));
            That(reply.Text.Contains("Line 3."), reply.Text);
            Same(game.ToString(), "");
        }

        public static void RefusalsAreLogged()
        {
            using var game = new Game();
            game.Mind.Connect(Setting("url"), "the-wrong-token");
            game.UntilLogged("no server");
            game.Mind.Follow("striker");
            game.Connect().UntilLogged("the host refused a message: there is no decision");
        }

        public static void AStartedServerIsRestartedAndStopped()
        {
            var pidFile = Path.Combine(Setting("scratch"), "a child.pid");
            Process Child() => Process.GetProcessById(int.Parse(File.ReadAllText(pidFile)));
            using var game = new Game(Setting("field"));
            var (changes, spot) = (new List<bool>(), Spot(new State(), 1, 1, new Random(0)));
            game.Mind.ConnectionChanged += changes.Add;
            game.Mind.StartServer(Program.Settings["command"].Values<string>().Append(pidFile));
            game.Until(() => game.Decide("field", spot) == "left (Cache)");
            var talk = game.Mind.Talk("A smith.");
            talk.Say("Hello.");
            game.Until(() => talk.Memory != null);
            var reply = talk.Say("Go on.");
            game.Until(() => reply.Text != "");

            Child().Kill();
            game.Until(() => !game.Mind.IsConnected);
            That(reply.Status == ReplyStatus.Cancelled && reply.Text.StartsWith("On."));
            Same(game.Decide("field", spot), "left (Cache)");
            talk.Note("The forge has gone cold.");
            game.Until(() => talk.Memory.Contains("gone cold"));
            That(talk.Memory.Contains("Hello."), talk.Memory);

            var child = Child();
            game.Mind.Disconnect();
            game.Until(() => child.HasExited && changes.Count == 4);
            Same(string.Join(" ", changes), "True False True False");
        }
    }
}
