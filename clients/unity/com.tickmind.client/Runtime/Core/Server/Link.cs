using System;
using System.Globalization;
using System.Text;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>The connection as the game's thread sees it. Nothing here waits.</summary>
    internal sealed class Link
    {
        private const int MaxMessageBytes = 4_000_000;
        private const double LeastTickS = 0.004; // a game with no frame cap must not use up the server's rate limit
        private const double SilenceS = 15; // the server repeats its status every 3 s
        private const double LongestFrameS = 1; // the rest of a longer one is the game's own pause or stall

        private readonly Events events;
        private Connector connector;
        private Outbox outbox;
        private long lastId;
        private double unsentDtS, sentAtS, silentS;

        public Link(Events events) => this.events = events;

        public bool IsOpen => outbox != null;

        public string NextId() => (++lastId).ToString(CultureInfo.InvariantCulture);

        /// <summary>Stops the last connector, and drops all that it had brought. With null, the game is alone.</summary>
        public void Use(Connector next)
        {
            connector?.Stop();
            connector = next;
        }

        public Incoming Take()
        {
            if (connector == null || !connector.TryTake(out var incoming)) return null;
            silentS = 0;
            return incoming;
        }

        /// <summary>Counts a frame's real seconds towards the server's silence.</summary>
        public void CountSilence(double frameS)
        {
            silentS += Math.Min(frameS, LongestFrameS);
            if (silentS > SilenceS) outbox?.Abandon("it has fallen silent");
        }

        public void SendTo(Outbox next) => (outbox, unsentDtS) = (next, 0);

        /// <summary>False if the message will not reach the server.</summary>
        public bool Send(JObject message)
        {
            if (outbox == null) return false;
            var bytes = Encoding.UTF8.GetBytes(message.Compact());
            if (bytes.Length <= MaxMessageBytes && outbox.TryAdd(bytes)) return true;
            if (bytes.Length > MaxMessageBytes) events.Log($"a \"{message["type"]}\" message of over 4 MB was not sent");
            events.Dropped++;
            return false;
        }

        public void Tick(double dtS, double realS)
        {
            unsentDtS += dtS;
            if (outbox == null || realS - sentAtS < LeastTickS) return;
            // Written by hand, since this is the one message of every frame, and tokens make much more garbage.
            var dt = unsentDtS.ToString("R", CultureInfo.InvariantCulture);
            outbox.TryAdd(Encoding.UTF8.GetBytes("{\"type\":\"tick\",\"dt\":" + dt + "}"));
            (unsentDtS, sentAtS) = (0, realS);
        }
    }
}
