using System;
using System.Collections.Generic;
using static Tickmind.Tests.Check;
using static Tickmind.Tests.Game;

namespace Tickmind.Tests
{
    /// <summary>With no server.</summary>
    internal static class AloneTests
    {
        public static void MistakesAreLoggedOnceAndOnlyInUpdate()
        {
            using var game = new Game(Setting("keeper"));
            for (var i = 0; i < 3; i++)
            {
                Same(game.Decide("keeper", Shot(double.NaN)), "stay (Fallback)");
                Same(game.Decide("keeper", null), "stay (Fallback)");
                Same(game.Decide("striker", Shot(0)), "no answer");
            }
            Same(game.Log.Count, 0);
            game.Mind.Update(0);
            That(game.Log.Count == 2 && game.Log[0].Contains("\"ball\"") && game.Log[1].Contains("\"striker\""), game);
        }

        public static void ATicketGetsTheBakedRowOrFails()
        {
            using var game = new Game(Setting("keeper"), Setting("field"));
            var ended = new List<TicketStatus>();
            game.Mind.Answered += ticket => ended.Add(ticket.Status);
            game.Mind.Unanswered += ticket => ended.Add(ticket.Status);
            var baked = game.Mind.Ask("keeper", Shot(-2), 1);
            game.Mind.Ask("field", Spot(new State(), 1, 1, new Random(0)), 1);
            game.Mind.Ask("striker", Shot(0), 1);
            game.Mind.Ask("keeper", Shot(2), 1).Cancel();
            That(ended.Count == 0 && baked.Answer.Action == null);
            game.Mind.Update(0);
            Same(string.Join(" ", ended), "Ready Failed Failed");
            Same(baked.Answer.Action, "left");
        }

        public static void AHandlerThatThrowsOrAsksAgainHoldsUpNobody()
        {
            using var game = new Game(Setting("keeper"));
            var answers = 0;
            game.Mind.Answered += _ => throw new InvalidOperationException("destroyed");
            game.Mind.Answered += _ =>
            {
                answers++;
                game.Mind.Ask("keeper", Shot(-2), 1);
                game.Mind.Update(0);
            };
            game.Mind.Ask("keeper", Shot(-2), 1);
            game.Mind.Update(0);
            That(answers == 1 && game.Log[0].Contains("destroyed"), game);
        }

        public static void TheWritersLinesAreSaidInTurn()
        {
            using var game = new Game();
            var talk = game.Mind.Talk("A smith.", new TalkOptions { Lines = new[] { "Hm.", "Aye." }, Memory = "{cut" });
            foreach (var line in new[] { "Hm.", "Aye.", "Hm." })
            {
                var reply = talk.Say("Hello.");
                game.Mind.Update(0);
                Same((reply.Text, reply.Status, reply.Source), (line, ReplyStatus.Done, "writer"));
            }
            game.UntilLogged("starts afresh");
        }

        public static void AServerThatCannotBeHadMakesTheModelUnavailableUntilAnotherAnswers()
        {
            using var game = new Game();
            ModelStatus announced = null;
            game.Mind.ModelChanged += status => announced = status;
            void UntilUnavailable(string cause)
            {
                That(game.Mind.Model == null);
                game.Until(() => announced?.Error?.Contains(cause) == true);
                That(announced.Status == "unavailable" && game.Mind.Model == announced);
            }

            game.Mind.StartServer(new[] { Setting("scratch") + "/absent" });
            UntilUnavailable("cannot be started");
            game.Mind.StartServer(new[] { Setting("python"), "-c", "raise SystemExit('out of memory')" });
            UntilUnavailable("out of memory");
            game.Mind.Connect(Setting("url"), "wrong");
            UntilUnavailable("401");
            game.Connect().Until(() => announced.Status == "ready");
        }

        public static void AServerThatCannotBeHadIsExplained()
        {
            using var game = new Game(Setting("keeper"));
            game.Mind.Connect("no url");
            game.UntilLogged("its URL must be like");
            game.Mind.StartServer(new[] { Setting("scratch") + "/absent" });
            game.UntilLogged("cannot be started");
            game.Mind.StartServer(new[] { Setting("python"), "-c", "import sys; sys.exit(sys.argv[1])", "a \"b\\\" c\\" });
            game.UntilLogged("gave no URL: a \"b\\\" c\\");
            Same(game.Mind.Decide("keeper", Shot(-2)).Action, "left");
        }
    }
}
