using System;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;
using static Tickmind.Tests.Check;
using static Tickmind.Tests.Game;

namespace Tickmind.Tests
{
    /// <summary>Through P/Invoke, against tests/clients/stand_in.c.</summary>
    internal static class NativeTests
    {
        public static void TheConformanceScriptsArePlayed()
        {
            using var reader = new JsonTextReader(File.OpenText(Path.Combine(Setting("conformance"), "scripts.json")));
            reader.DateParseHandling = DateParseHandling.None;
            var results = new JObject();
            foreach (var (name, steps) in JObject.Load(reader))
            {
                using var player = new ScriptPlayer();
                results[name] = new JArray(steps.Select(step => player.Take(step) ?? JValue.CreateNull()));
            }
            File.WriteAllText(Path.Combine(Setting("scratch"), "results.json"), results.ToString());
        }

        public static void TheLibraryIsOpenedByAnUpdateIsNeverLeftForSilenceAndIsClosed()
        {
            using var game = new Game();
            var library = new StandIn("{\"model\":\"modèle.gguf\",\"threads\":2,\"store\":\"answers.db\"}");
            game.Mind.LoadModel("modèle.gguf", 2, "answers.db");
            That(!library.IsOpen && !game.Mind.IsAlone);
            game.Mind.Update(0);
            game.CountSilence(200, 1);
            game.Mind.Update(0);
            That(library.IsOpen && game.Mind.IsConnected && game.Log.Count == 0, game);
            game.Mind.Disconnect();
            That(!library.IsOpen && game.Mind.IsAlone);
        }

        public static void AFloodFromTheLibraryIsSpreadOverFrames()
        {
            using var game = new Game();
            var (library, statuses) = (new StandIn("flood.gguf"), 0);
            game.Mind.ModelChanged += _ => statuses++;
            game.Mind.LoadModel("flood.gguf");
            game.Mind.Update(0);
            for (var i = 0; i < 100; i++) library.Say($"{{\"type\": \"status\", \"status\": \"{i}{new string(' ', 10_000)}\"}}");
            game.Mind.Update(0);
            That(statuses is > 0 and < 10, statuses);
            game.Until(() => statuses == 100);
        }

        public static void ALibraryThatIsOfNoUseIsClosedAndExplained()
        {
            foreach (var (model, cause) in new[] { ("too large", "out of memory"), ("later protocol", "its protocol must be 1") })
                That(WhyUnavailable(model).Contains(cause) && !new StandIn(model).IsOpen, model);
        }

        internal static void PrintWhyTheLibraryIsUnavailable() => Console.WriteLine(WhyUnavailable("model.gguf"));

        private static string WhyUnavailable(string model)
        {
            using var game = new Game(Setting("keeper"));
            game.Mind.LoadModel(model);
            game.Mind.Update(0);
            var ticket = game.Mind.Ask("keeper", Shot(-2), 9);
            game.Mind.Update(0);
            Same((game.Mind.Model?.Status, game.Mind.IsConnected, ticket.Answer.Action), ("unavailable", false, "left"));
            return game.Mind.Model.Error;
        }
    }
}
