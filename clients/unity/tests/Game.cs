using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Tickmind.Tests
{
    /// <summary>A mind, its log and a frame loop.</summary>
    internal sealed class Game : IDisposable
    {
        public readonly Mind Mind = new();
        public readonly List<string> Log = new();

        public Game(params string[] policyFiles)
        {
            Mind.Logged += Log.Add;
            foreach (var file in policyFiles) Mind.Load(Parse(File.ReadAllText(file)));
        }

        public static string Setting(string key) => (string)Program.Settings[key];

        public static Policy Parse(string json) =>
            Policy.TryParse(json, out var policy, out var error) ? policy : throw new FormatException(error);

        public static State Shot(double ball, double shooter = 20) =>
            new State().Set("ball", ball).Set("shooter", shooter).Set("kick", "a header");

        /// <summary>A state of the decision "field".</summary>
        public static State Spot(State state, double x, double y, Random rng) => state
            .Set("x", x).Set("y", y).Set("noise", 5 * rng.NextDouble())
            .Set("side", rng.Next(3) switch { 0 => "a", 1 => "b", _ => "c" }).Set("lit", rng.Next(2) == 0)
            .Set("at", 16 * rng.NextDouble() - 8, 16 * rng.NextDouble() - 8);

        /// <summary>To the real server that the tests share.</summary>
        public Game Connect()
        {
            Mind.Connect(Setting("url"), Setting("token"));
            Until(() => Mind.IsConnected);
            return this;
        }

        public void Until(Func<bool> holds, [CallerLineNumber] int line = 0) =>
            Check.Until(holds, () => Mind.Update(1 / 60.0), this, line);

        public void UntilLogged(string words, [CallerLineNumber] int line = 0) =>
            Until(() => Log.Exists(logged => logged.Contains(words)), line);

        /// <summary>As if so many frames of that many real seconds had passed without a message.</summary>
        public void CountSilence(int frames, double eachS)
        {
            const BindingFlags Any = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
            static object Field(object owner, string name) => owner.GetType().GetField(name, Any).GetValue(owner);
            var link = Field(Field(Mind, "session"), "Link");
            while (frames-- > 0) link.GetType().GetMethod("CountSilence").Invoke(link, new object[] { eachS });
        }

        public string Decide(string decision, State state) => Mind.Decide(decision, state).ToString();

        public override string ToString() => string.Join("\n", Log);

        public void Dispose() => Mind.Dispose();
    }
}
