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
        private Reply current;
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
            var reply = current = new Reply(this, link.NextId());
            if (!IsOpen || !link.Send((options ?? new SayOptions()).Write(reply.Id, Id, text ?? "")))
                events.Later(() => SayWrittenLine(reply));
            return reply;
        }

        /// <summary>Tells the character what happened. With no server, the note waits for one.</summary>
        public void Note(string text)
        {
            if (IsOpen) link.Send(Json.Message("note", ("talk", Id), ("text", text)));
            else if (notes.Count < MaxWaitingNotes) notes.Enqueue(text);
            else events.Dropped++;
        }

        /// <summary>Has the model read ahead, as the player walks up.</summary>
        public void Warm(string context = null)
        {
            if (IsOpen) link.Send(Json.Message("warm", ("talk", Id), ("context", context)));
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
            events.Raise(Remembered, Memory);
        }

        /// <summary>Takes a message about the reply that is under way.</summary>
        internal void Receive(string type, JObject fields)
        {
            current.Action = fields["action"].TextOrNull() ?? current.Action;
            if (type == "filler") events.Raise(FillerEmitted, fields["text"].Text("a filler"));
            else if (type == "token") Emit(fields["text"].Text("a token"));
            else if (type == "error" && current.Text == "") SayWrittenLine(current);
            else if (type == "error") Finish(ReplyStatus.Cancelled);
            else if (type == "said")
            {
                (current.Text, current.Source) = (fields["text"].TextOrNull() ?? current.Text, fields["source"].TextOrNull());
                Finish(fields["status"].TextOrNull() == "done" ? ReplyStatus.Done : ReplyStatus.Cancelled);
            }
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

        private void Emit(string text)
        {
            (current.Status, current.Text) = (ReplyStatus.Speaking, current.Text + text);
            if (current.Text.Length > MaxReplyChars) Interrupt(current);
            else events.Raise(TokenEmitted, text);
        }

        private void Finish(ReplyStatus status)
        {
            var reply = current;
            (reply.Status, current) = (status, null);
            events.Later(() => events.Raise(Finished, reply));
        }
    }
}
