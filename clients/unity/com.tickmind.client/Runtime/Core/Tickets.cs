using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>Issues tickets, and sees each to its end on the game's clock.</summary>
    internal sealed class Tickets
    {
        private const int MaxTickets = 10_000;
        private const double MaxWithinS = 1e9; // JSON has no infinity

        public Action<Ticket> Answered, Unanswered;

        private readonly Link link;
        private readonly Events events;
        private readonly Foresight foresight;
        private readonly Dictionary<string, Ticket> sent = new();
        private readonly Dictionary<(string Decision, object Agent), Ticket> byAgent = new();
        private List<Ticket> open = new(), swept = new();
        private readonly long[] byStatus = new long[(int)TicketStatus.Cancelled + 1];
        private double nowS;
        private bool isModelDown;

        public Tickets(Link link, Events events, Foresight foresight) =>
            (this.link, this.events, this.foresight) = (link, events, foresight);

        /// <summary>The decision is null if it is unknown, and then the ticket fails.</summary>
        public Ticket Ask(string name, Decision decision, State state, double withinS, object agent, IReadOnlyList<string> allowed)
        {
            var request = decision?.Check(state, allowed) ?? new Request { Cell = Definition.NoCell };
            var (cell, mask, isValid) = (request.Cell, request.Mask, request.IsGood);
            var texts = isValid ? decision.Texts(state) : null;
            if (agent != null && byAgent.TryGetValue((name, agent), out var earlier))
            {
                if (isValid && earlier.Asks(decision.Definition, cell, mask, texts)) return earlier;
                Close(earlier, TicketStatus.Stale);
            }

            var ticket = new Ticket(this, name, agent);
            open.Add(ticket);
            var isOneTooMany = ++byStatus[(int)TicketStatus.Pending] > MaxTickets;
            if (isOneTooMany)
            {
                events.Dropped++;
                events.Log("10,000 tickets are open, which is the limit; cancel some, or ask with a shorter `within`");
            }
            if (isOneTooMany || !isValid)
            {
                Close(ticket, TicketStatus.Failed);
                return ticket;
            }

            (ticket.Owner, ticket.Definition) = (decision, decision.Definition);
            (ticket.Cell, ticket.Mask, ticket.Texts) = (cell, mask, texts);
            if (agent != null) byAgent[(name, agent)] = ticket;
            if (decision.Recall(request, ref ticket.Found) == true) ticket.Outcome = TicketStatus.Ready;
            else if (isModelDown && HasBakedRow(ticket))
            {
                ticket.Outcome = TicketStatus.Ready;
                foresight.Expect(decision, state, withinS, 1); // only a request shows the server that its model is back
            }
            else if (!link.IsOpen || !TrySend(ticket, withinS)) AnswerFromBaked(ticket);
            return ticket;
        }

        /// <summary>Takes an `answer`, or an `error`, which has none. One for a ticket that is over is dropped.</summary>
        public void Receive(string id, JObject fields)
        {
            if (!sent.TryGetValue(id, out var ticket)) return;
            var status = fields["status"].TextOrNull();
            sent.Remove(id);
            AnswerFromBaked(ticket); // which stands unless the server has said better
            if (status == "stale") ticket.Outcome = TicketStatus.Stale;
            if (status != "ready") return;
            var answer = Answer.Read(fields["answer"], ticket.Definition);
            if (Mask.Has(ticket.Mask, answer.Choice)) (ticket.Found, ticket.Outcome) = (answer, TicketStatus.Ready);
        }

        public void NoteModel(bool isReady)
        {
            isModelDown = !isReady;
            if (isReady) return;
            foreach (var ticket in sent.Values.Where(HasBakedRow).ToList())
            {
                Withdraw(ticket);
                AnswerFromBaked(ticket);
            }
        }

        public void LoseConnection()
        {
            isModelDown = false;
            foreach (var ticket in sent.Values) AnswerFromBaked(ticket);
            sent.Clear();
        }

        public void Close(Ticket ticket, TicketStatus status)
        {
            if (ticket.Status != TicketStatus.Pending) return;
            ticket.Status = status;
            byStatus[(int)TicketStatus.Pending]--;
            byStatus[(int)status]++;
            if (status == TicketStatus.Ready) ticket.Owner.Count(ticket.Found.Source);
            if (ticket.Agent != null && ticket.Owner != null) byAgent.Remove((ticket.Decision, ticket.Agent));
            Withdraw(ticket);
        }

        public long[] CountByStatus() => (long[])byStatus.Clone();

        /// <summary>Only a ticket that the host has can run out. A sum of frames may just overshoot a round deadline.</summary>
        public void Advance(double gameS)
        {
            nowS = gameS;
            foreach (var ticket in open)
            {
                if (ticket.Id != null && nowS > ticket.DeadlineS + 1e-9) Close(ticket, TicketStatus.Stale);
            }
        }

        /// <summary>Ends the tickets that are due. Those that a handler issues wait for the next sweep.</summary>
        public void Sweep()
        {
            (open, swept) = (swept, open);
            foreach (var ticket in swept)
            {
                if (ticket.Outcome != TicketStatus.Pending) Close(ticket, ticket.Outcome);

                if (ticket.Status == TicketStatus.Pending) open.Add(ticket);
                else if (ticket.Status == TicketStatus.Ready) events.Raise(Answered, ticket);
                else if (ticket.Status != TicketStatus.Cancelled) events.Raise(Unanswered, ticket);
            }
            swept.Clear();
        }

        private void Withdraw(Ticket ticket)
        {
            if (ticket.Id != null && sent.Remove(ticket.Id)) link.Send(Json.Message("cancel", ("id", ticket.Id)));
        }

        private bool TrySend(Ticket ticket, double withinS)
        {
            var message = RequestMessage("ask", ticket.Decision, ticket.Cell, ticket.Texts, withinS);
            var id = link.NextId();
            message["id"] = id;
            if (Mask.Write(ticket.Definition, ticket.Mask) is { } allowed) message["allowed"] = allowed;
            if (!link.Send(message)) return false;
            (ticket.Id, ticket.Outcome, ticket.DeadlineS) = (id, TicketStatus.Pending, nowS + Bounded(withinS));
            sent[id] = ticket;
            return true;
        }

        private static void AnswerFromBaked(Ticket ticket) =>
            (ticket.Id, ticket.Outcome) = (null, HasBakedRow(ticket) ? TicketStatus.Ready : TicketStatus.Failed);

        /// <summary>If so, that is now what the ticket has found.</summary>
        private static bool HasBakedRow(Ticket ticket) => ticket.Owner.Definition == ticket.Definition
            && ticket.Owner.RecallBaked(ticket.Cell, ticket.Mask, ref ticket.Found) == true;

        /// <summary>What `ask` and `expect` have in common.</summary>
        public static JObject RequestMessage(string type, string decision, long cell, string[] texts, double withinS) =>
            Json.Message(
                type,
                ("decision", decision),
                ("cell", Decision.Write(cell)),
                ("texts", Json.Texts(texts)),
                ("within", Bounded(withinS)));

        private static double Bounded(double withinS) => withinS > 0 ? Math.Min(withinS, MaxWithinS) : 0;
    }
}
