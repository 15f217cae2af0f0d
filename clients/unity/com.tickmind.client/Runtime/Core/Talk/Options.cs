using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>For <see cref="Mind.Talk"/>. What is null has the server's default.</summary>
    public sealed class TalkOptions
    {
        /// <summary>A saved <see cref="Conversation.Memory"/>.</summary>
        public string Memory { get; set; }

        /// <summary>What every character knows.</summary>
        public string World { get; set; }

        /// <summary>Texts that are searched for each line of the player's.</summary>
        public IEnumerable<string> Lore { get; set; }

        /// <summary>More lore: the names of files or folders that the server was given with --lore.</summary>
        public IEnumerable<string> LoreFiles { get; set; }

        /// <summary>The writer's lines, said in turn when there is no model.</summary>
        public IEnumerable<string> Lines { get; set; }

        /// <summary>Lines to show while a slow model thinks.</summary>
        public IEnumerable<string> Fillers { get; set; }

        /// <summary>Lines to say in place of what is blocked.</summary>
        public IEnumerable<string> Deflections { get; set; }

        /// <summary>Whether lines and replies are moderated.</summary>
        public bool? Moderation { get; set; }

        /// <summary>How many tokens of the past the model sees word for word.</summary>
        public int? Window { get; set; }

        /// <summary>Whether the conversation must stay on the server's machine.</summary>
        public bool? OnDevice { get; set; }

        internal JObject Write(string talk, string persona) => Json.Message(
            "talk",
            ("talk", talk), ("persona", persona), ("world", World), ("lines", Json.Texts(Lines)),
            ("fillers", Json.Texts(Fillers)), ("deflections", Json.Texts(Deflections)), ("moderation", Moderation),
            ("window", Window), ("on_device", OnDevice), ("lore", Json.Texts(Lore)), ("lore_files", Json.Texts(LoreFiles)));
    }

    /// <summary>For <see cref="Conversation.Say"/>. What is null has the server's default.</summary>
    public sealed class SayOptions
    {
        /// <summary>What is true now. It is not remembered.</summary>
        public string Context { get; set; }

        /// <summary>Actions and their words. The character may take one, and then speaks to it.</summary>
        public IReadOnlyDictionary<string, string> Actions { get; set; }

        /// <summary>More actions, which may have arguments, examples and a function to run.</summary>
        public IEnumerable<TalkAction> TalkActions { get; set; }

        /// <summary>The longest that the reply may be.</summary>
        public int? MaxTokens { get; set; }

        /// <summary>The sampling temperature.</summary>
        public double? Temperature { get; set; }

        /// <summary>The share of the probability that is sampled from.</summary>
        public double? TopP { get; set; }

        /// <summary>Makes the sampling repeatable.</summary>
        public int? Seed { get; set; }

        /// <summary>Texts at which the reply ends.</summary>
        public IEnumerable<string> Stop { get; set; }

        /// <summary>Whether the line is for the strong model.</summary>
        public bool? Hard { get; set; }

        /// <summary>The seconds that the first word may take.</summary>
        public double? Within { get; set; }

        internal TalkAction[] AllActions() =>
            (Actions?.Select(plain => new TalkAction(plain.Key, plain.Value)) ?? Enumerable.Empty<TalkAction>())
            .Concat(TalkActions ?? Enumerable.Empty<TalkAction>())
            .ToArray();

        internal JObject Write(string id, string talk, string text, TalkAction[] actions) => Json.Message(
            "say",
            ("id", id), ("talk", talk), ("text", text), ("context", Context), ("actions", TalkAction.Write(actions)),
            ("max_tokens", MaxTokens), ("temperature", Temperature), ("top_p", TopP), ("seed", Seed),
            ("stop", Json.Texts(Stop)), ("hard", Hard), ("within", Within));
    }
}
