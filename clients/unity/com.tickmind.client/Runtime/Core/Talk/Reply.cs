using System;
using System.Collections.Generic;

namespace Tickmind
{
    /// <summary>How a reply stands. The last two are final.</summary>
    public enum ReplyStatus
    {
        /// <summary>No word has come yet.</summary>
        Thinking,
        /// <summary>More may come.</summary>
        Speaking,
        /// <summary>It is whole.</summary>
        Done,
        /// <summary>It was cut short: by the game, the next line or a lost connection.</summary>
        Cancelled,
    }

    /// <summary>What a character says. It grows only inside <see cref="Mind.Update"/>.</summary>
    public sealed class Reply
    {
        internal readonly string Id;
        private readonly Conversation conversation;
        private readonly List<string> sentences = new();
        private int charsInSentences;

        internal Reply(Conversation conversation, string id) => (this.conversation, Id) = (conversation, id);

        /// <summary>How it stands.</summary>
        public ReplyStatus Status { get; internal set; }

        /// <summary>All that may be shown so far.</summary>
        public string Text { get; internal set; } = "";

        /// <summary>The action that the character took, or null. Set when its function is called, or with the first word.</summary>
        public string Action { get; internal set; }

        /// <summary>Those of <see cref="Action"/>: a string, an int or a bool for each name.</summary>
        public IReadOnlyDictionary<string, object> Arguments { get; internal set; } = new Dictionary<string, object>();

        /// <summary>What the action's function returned.</summary>
        public string Result { get; internal set; }

        /// <summary>What the action's function threw. <see cref="Action"/> is then null again.</summary>
        public Exception Error { get; internal set; }

        /// <summary>The names of the passages of lore that the character was shown, once it is done.</summary>
        public IReadOnlyList<string> Sources { get; internal set; } = Array.Empty<string>();

        /// <summary>"model", "writer" or "moderation", once it is done.</summary>
        public string Source { get; internal set; }

        /// <summary>Stops the character. Never waits.</summary>
        public void Cancel() => conversation.Interrupt(this);

        /// <summary>The whole sentences that are new since the last call, and at the end the rest. Never waits.</summary>
        public IReadOnlyList<string> TakeSentences()
        {
            var taken = sentences.ToArray();
            sentences.Clear();
            return taken;
        }

        /// <summary>Each must be the next part of <see cref="Text"/>.</summary>
        internal void AddSentences(params string[] whole)
        {
            foreach (var sentence in whole)
            {
                var start = Text.IndexOf(sentence, Math.Min(charsInSentences, Text.Length), StringComparison.Ordinal);
                if (sentence == "" || start < 0) continue;
                charsInSentences = start + sentence.Length;
                sentences.Add(sentence);
            }
        }

        internal void End(ReplyStatus status)
        {
            Status = status;
            if (charsInSentences < Text.Length) AddSentences(Text.Substring(charsInSentences).Trim());
        }
    }
}
