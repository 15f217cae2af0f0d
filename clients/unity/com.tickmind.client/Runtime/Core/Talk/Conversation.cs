using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>One character's talk with the player. It outlasts a lost connection, and no method waits.</summary>
    public sealed class Conversation
    {
        private const int MaxWaitingNotes = 256, MaxReplyChars = 1_000_000;

        internal readonly string Id;
        private readonly Link link;
        private readonly Events events;
        private readonly Action<Conversation> forget;
        private readonly JObject opening;
        private readonly string[] lines;
        private readonly Queue<string> notes = new();
        private readonly List<(string ReplyId, string Text)> unsettledResults = new(); // until Memory has them
        private Reply current;
        private TalkAction[] offered; // with the current reply, until one has run
        private int nextLine;
        private bool isEnded;

        internal Conversation(Link link, Events events, Action<Conversation> forget, string persona, TalkOptions options)
        {
            (this.link, this.events, this.forget, Id) = (link, events, forget, link.NextId());
            opening = options.Write(Id, persona);
            lines = (options.Lines ?? Array.Empty<string>()).DefaultIfEmpty("...").ToArray();
            try
            {
                Memory = string.IsNullOrEmpty(options.Memory) ? null : Json.Parse(options.Memory).Compact();
            }
            catch (FormatException error)
            {
                events.Log($"a conversation starts afresh, since its memory cannot be read: {error.Message}");
            }
        }

        /// <summary>More of the reply: the text that is new.</summary>
        public event Action<string> TokenEmitted;

        /// <summary>A line to show while the character thinks.</summary>
        public event Action<string> FillerEmitted;

        /// <summary>A reply is done or cancelled. It fires once for each.</summary>
        public event Action<Reply> Finished;

        /// <summary>The new <see cref="Memory"/>, which comes before a whole reply finishes, and after a note.</summary>
        public event Action<string> Remembered;

        /// <summary>What the character remembers, as JSON for the save game; null until there is something.</summary>
        public string Memory { get; private set; }

        internal string ReplyId => current?.Id;

        private bool IsOpen => link.IsOpen && !isEnded;

        /// <summary>The character's answer to the player's line. One that is still under way is cancelled.</summary>
        public Reply Say(string text, SayOptions options = null)
        {
            Interrupt(current);
            options ??= new SayOptions();
            offered = options.AllActions();
            var reply = current = new Reply(this, link.NextId());
            if (!IsOpen || !link.Send(options.Write(reply.Id, Id, text ?? "", offered)))
                events.Later(() => SayWrittenLine(reply));
            return reply;
        }

        /// <summary>Tells the character what happened. With no server, the note waits for one.</summary>
        public void Note(string text)
        {
            if (IsOpen) link.Send(Json.Message("note", ("talk", Id), ("text", text)));
            else notes.Enqueue(text);
            if (notes.Count <= MaxWaitingNotes) return;
            notes.Dequeue();
            events.Dropped++;
        }

        /// <summary>Has the model read ahead, as the player walks up. Give it the actions that the next line will have.</summary>
        public void Warm(string context = null, IEnumerable<TalkAction> actions = null)
        {
            if (IsOpen) link.Send(Json.Message("warm", ("talk", Id), ("context", context), ("actions", TalkAction.Write(actions))));
        }

        /// <summary>Closes the conversation. Its memory can still be read, and only the writer's lines are left.</summary>
        public void End()
        {
            Interrupt(current);
            if (IsOpen) link.Send(Json.Message("end", ("talk", Id)));
            isEnded = true;
            forget(this);
        }

        internal void Open()
        {
            if (!IsOpen) return;
            if (Memory != null) opening["memory"] = new JRaw(Memory);
            link.Send(opening);
            foreach (var result in unsettledResults) Note(result.Text);
            unsettledResults.Clear();
            while (notes.Count > 0) Note(notes.Dequeue());
        }

        internal void Interrupt(Reply reply)
        {
            if (reply == null || reply != current) return;
            if (IsOpen) link.Send(Json.Message("cancel", ("id", reply.Id)));
            Finish(ReplyStatus.Cancelled);
        }

        internal void LoseConnection() => Interrupt(current);

        internal void Remember(JObject fields)
        {
            Memory = fields["memory"].Object("a memory").Compact();
            unsettledResults.RemoveAll(result => result.ReplyId == fields["settled"].TextOrNull());
            events.Raise(Remembered, Memory);
        }

        /// <summary>Takes a message about the reply that is under way.</summary>
        internal void Receive(string type, JObject fields)
        {
            if (type is "token" or "said") ReadAction(fields);
            if (type == "filler") events.Raise(FillerEmitted, fields["text"].Text("a filler"));
            else if (type == "call" && offered != null) Perform(current, fields);
            else if (type == "token") Emit(fields["text"].Text("a token"), fields["sentences"].TextsOrNone());
            else if (type == "error" && current.Text == "") SayWrittenLine(current);
            else if (type == "error") Finish(ReplyStatus.Cancelled);
            else if (type == "said")
            {
                (current.Text, current.Source) = (fields["text"].TextOrNull() ?? current.Text, fields["source"].TextOrNull());
                current.Sources = fields["sources"].TextsOrNone();
                current.AddSentences(fields["sentences"].TextsOrNone());
                Finish(fields["status"].TextOrNull() == "done" ? ReplyStatus.Done : ReplyStatus.Cancelled);
            }
        }

        private void ReadAction(JObject fields)
        {
            if (fields["action"].TextOrNull() is { } action)
                (current.Action, current.Arguments) = (action, TalkAction.ReadArguments(fields["arguments"]));
        }

        /// <summary>The game's function may cancel the reply, or disconnect. What it did is kept all the same.</summary>
        private void Perform(Reply reply, JObject call)
        {
            ReadAction(call);
            var run = offered.LastOrDefault(action => action.Id == reply.Action)?.Run;
            offered = null;
            try
            {
                var result = (run ?? throw new InvalidOperationException("it has no function"))(reply.Arguments);
                reply.Result = string.IsNullOrWhiteSpace(result) ? null : result;
            }
            catch (Exception error)
            {
                events.Log($"the action \"{reply.Action}\" threw, so the character says that it failed: {error}");
                (reply.Action, reply.Arguments, reply.Error) = (null, new Dictionary<string, object>(), error);
            }
            if (reply.Result != null && unsettledResults.Count < MaxWaitingNotes) unsettledResults.Add((reply.Id, reply.Result));
            else if (reply.Result != null) events.Dropped++;
            var message = Json.Message("result", ("id", reply.Id), ("text", reply.Result), ("failed", reply.Error == null ? (bool?)null : true));
            if (!link.Send(message)) Interrupt(reply); // or it would wait for ever
        }

        private void SayWrittenLine(Reply reply)
        {
            if (reply != current) return;
            reply.Source = "writer";
            var line = lines[nextLine] ?? "...";
            nextLine = (nextLine + 1) % lines.Length;
            Emit(line);
            if (reply == current) Finish(ReplyStatus.Done);
        }

        private void Emit(string text, params string[] sentences)
        {
            (current.Status, current.Text) = (ReplyStatus.Speaking, current.Text + text);
            current.AddSentences(sentences);
            if (current.Text.Length > MaxReplyChars) Interrupt(current);
            else events.Raise(TokenEmitted, text);
        }

        private void Finish(ReplyStatus status)
        {
            var reply = current;
            (current, offered) = (null, null);
            reply.End(status);
            events.Later(() => events.Raise(Finished, reply));
        }
    }
}
