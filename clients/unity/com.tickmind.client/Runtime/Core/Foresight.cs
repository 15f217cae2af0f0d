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
            if (!decision.TryRead(state, null, out var cell, out var mask, out var rule) || !link.IsOpen) return;
            var known = default(Answer);
            if (decision.Recall(cell, mask, rule, ref known) == true) return;

            var texts = decision.Texts(state);
            var request = (decision, cell, Json.Texts(texts)?.Compact());
            if (sent.Contains(request)) return;
            if (sent.Count == MaxPerWindow)
            {
                events.Dropped++;
                return;
            }
            sent.Add(request);
            var message = Tickets.RequestMessage("expect", decision.Name, cell, texts, withinS);
            message["likelihood"] = likelihood;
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
