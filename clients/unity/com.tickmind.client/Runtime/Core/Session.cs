using System;
using System.Collections.Generic;
using System.Diagnostics;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>All that the game has opened: each new connection is told of it, and each message finds its part.</summary>
    internal sealed class Session
    {
        private const int CostPerUpdate = 2048;

        public readonly Link Link;
        public readonly Tickets Tickets;
        public readonly Foresight Foresight;
        public Action<bool> ConnectionChanged;
        public Action<ModelStatus> ModelChanged;

        private readonly Events events;
        private readonly Dictionary<string, Decision> decisions = new();
        private readonly List<Conversation> conversations = new();
        private readonly Stopwatch clock = Stopwatch.StartNew();
        private JObject throttle;
        private string lastRefusal;
        private double updatedS;

        public Session(Events events)
        {
            (this.events, Link) = (events, new Link(events));
            Foresight = new Foresight(Link, events);
            Tickets = new Tickets(Link, events, Foresight);
        }

        public ModelStatus Model { get; private set; }

        public double GameS { get; private set; }

        public Decision Find(string name) => name != null && decisions.TryGetValue(name, out var found) ? found : null;

        public Decision Add(string name) => Find(name) ?? (decisions[name] = new Decision(name, events));

        public Conversation Talk(string persona, TalkOptions options)
        {
            var conversation = new Conversation(Link, events, ended => conversations.Remove(ended), persona, options);
            conversations.Add(conversation);
            conversation.Open();
            return conversation;
        }

        public void Throttle(string level) => Link.Send(throttle = Json.Message("throttle", ("level", level)));

        public Stats Count(string name)
        {
            var stats = new Stats { Time = GameS, TicketsByStatus = Tickets.CountByStatus() };
            foreach (var decision in decisions.Values)
            {
                if (name == null || name == decision.Name) decision.AddTo(stats);
            }
            return stats;
        }

        public void Use(IHost host)
        {
            Link.Use(host);
            LoseConnection();
            Model = null;
        }

        public void Update(double dtS)
        {
            var realS = clock.Elapsed.TotalSeconds;
            Tickets.Advance(GameS += dtS);
            Foresight.Advance(realS);
            Link.Tick(dtS, realS);
            for (var cost = 0; cost < CostPerUpdate && Link.Take() is { } incoming; cost += incoming.Cost + incoming.ParsingCost)
            {
                try
                {
                    Receive(incoming);
                }
                catch (FormatException error)
                {
                    events.Log($"a message from the host was dropped: {error.Message}");
                }
            }
            Link.CountSilence(realS - updatedS);
            updatedS = realS;
            Tickets.Sweep();
            foreach (var decision in decisions.Values) decision.SendReport(Link, realS);
        }

        private void Receive(Incoming incoming)
        {
            switch (incoming)
            {
                case ConnectionChange { Sender: null }:
                    LoseConnection();
                    break;
                case ConnectionChange change:
                    OnConnected(change.Sender);
                    break;
                case Failure failure:
                    events.Log(failure.Cause);
                    SetModelStatus(new ModelStatus(failure.Cause));
                    break;
                case BadMessage bad:
                    events.Log(bad.Line);
                    break;
                case Push push when Find(push.Decision) is { } decision:
                    decision.Learn(push);
                    break;
                case Push { Policy: not null } push:
                    events.Log($"the host sent \"{push.Decision}\" unasked; if a TOML has that name, give it to Define");
                    break;
                case Message message:
                    Receive(message.Type, message.Fields);
                    break;
            }
        }

        private void Receive(string type, JObject fields)
        {
            if (type == "error") LogRefusal(fields["message"].TextOrNull());
            if (type == "status") SetModelStatus(new ModelStatus(fields));
            else if (type == "memory") conversations.Find(c => c.Id == fields["talk"].TextOrNull())?.Remember(fields);
            else if (fields["id"].TextOrNull() is { } id)
            {
                if (type is "answer" or "error") Tickets.Receive(id, fields);
                if (type != "answer") conversations.Find(c => c.ReplyId == id)?.Receive(type, fields);
            }
        }

        /// <summary>A mistake that the game makes in every frame is logged once.</summary>
        private void LogRefusal(string cause)
        {
            if (cause != lastRefusal) events.Log($"the host refused a message: {cause}");
            lastRefusal = cause;
        }

        /// <summary>Queued, so that it cannot overtake the event for the connection that brought it.</summary>
        private void SetModelStatus(ModelStatus status)
        {
            if (status.Repeats(Model)) return;
            Model = status;
            if (Link.IsOpen) Tickets.NoteModel(isReady: status.Status == "ready");
            events.Later(() => events.Raise(ModelChanged, status));
        }

        private void OnConnected(ISender sender)
        {
            Link.SendTo(sender);
            if (throttle != null) Link.Send(throttle);
            foreach (var decision in decisions.Values) decision.SendDefinition(Link);
            foreach (var conversation in conversations) conversation.Open();
            events.Later(() => events.Raise(ConnectionChanged, true));
        }

        private void LoseConnection()
        {
            if (!Link.IsOpen) return;
            Link.SendTo(null);
            Model = null;
            Tickets.LoseConnection();
            foreach (var decision in decisions.Values) decision.LoseConnection();
            foreach (var conversation in conversations) conversation.LoseConnection();
            events.Later(() => events.Raise(ConnectionChanged, false));
        }
    }
}
