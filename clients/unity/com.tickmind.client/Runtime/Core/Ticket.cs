using System.Linq;

namespace Tickmind
{
    /// <summary>How a ticket stands. All but the first are final.</summary>
    public enum TicketStatus
    {
        /// <summary>The answer is awaited.</summary>
        Pending,
        /// <summary>It has its answer.</summary>
        Ready,
        /// <summary>Its time is up, or its agent has asked something else.</summary>
        Stale,
        /// <summary>No answer is to be had.</summary>
        Failed,
        /// <summary>The game gave it up.</summary>
        Cancelled,
    }

    /// <summary>A claim on the model's own answer. It becomes ready only inside <see cref="Mind.Update"/>.</summary>
    public sealed class Ticket
    {
        private readonly Tickets tickets;

        internal Ticket(Tickets tickets, string decision, object agent) =>
            (this.tickets, Decision, Agent) = (tickets, decision, agent);

        /// <summary>The decision's name.</summary>
        public string Decision { get; }

        /// <summary>Who asked, or null.</summary>
        public object Agent { get; }

        /// <summary>How it stands.</summary>
        public TicketStatus Status { get; internal set; }

        /// <summary>The answer; empty unless the ticket is ready.</summary>
        public Answer Answer => Status == TicketStatus.Ready ? Found : default;

        internal Decision Owner;
        internal Definition Definition;
        internal long Cell;
        internal ulong Mask;
        internal string[] Texts;
        internal double DeadlineS;

        /// <summary>Set while the server has the ticket.</summary>
        internal string Id;

        /// <summary>What the status becomes in the next sweep.</summary>
        internal TicketStatus Outcome;
        internal Answer Found;

        /// <summary>Gives up a pending ticket, with no event. Never waits.</summary>
        public void Cancel() => tickets.Close(this, TicketStatus.Cancelled);

        internal bool Asks(Definition definition, long cell, ulong mask, string[] texts) =>
            Definition.Shape == definition.Shape && Cell == cell && Mask == mask && (Texts?.SequenceEqual(texts) ?? true);
    }
}
