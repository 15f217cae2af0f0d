using System;
using System.Collections.Generic;

namespace Tickmind
{
    /// <summary>
    /// Passes on the states that the game expects. Agents expect the same in every frame, and to send each would use up
    /// the server's rate limit, which tickets and dialogue share.
    /// </summary>
    internal sealed class Foresight
    {
        private const int MaxPerWindow = 256;
        private const double WindowS = 0.25;

        private readonly Link link;
        private readonly Events events;
        private readonly HashSet<(Decision, long Cell, string Texts)> sent = new();
        private double openedS;

        public Foresight(Link link, Events events) => (this.link, this.events) = (link, events);

        public void Expect(Decision decision, State state, double withinS, double likelihood)
        {
            var (request, known) = (decision.Check(state, null), default(Answer));
            if (!request.IsGood || !link.IsOpen || decision.Recall(request, ref known) == true) return;

            var texts = decision.Texts(state);
            var key = (decision, request.Cell, Json.Texts(texts)?.Compact());
            if (sent.Contains(key)) return;
            if (sent.Count == MaxPerWindow)
            {
                events.Dropped++;
                return;
            }
            sent.Add(key);
            var message = Tickets.RequestMessage("expect", decision.Name, request.Cell, texts, withinS);
            message["likelihood"] = likelihood > 0 ? Math.Min(likelihood, 1) : 0;
            link.Send(message);
        }

        public void Advance(double realS)
        {
            if (realS - openedS < WindowS) return;
            openedS = realS;
            sent.Clear();
        }
    }
}
