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
        private IHost host;
        private ISender sender;
        private long lastId;
        private double unsentDtS, sentAtS, silentS;

        public Link(Events events) => this.events = events;

        public bool IsOpen => sender != null;

        public bool HasHost => host != null;

        public string NextId() => (++lastId).ToString(CultureInfo.InvariantCulture);

        /// <summary>Stops the last host, and drops all that it had brought. With null, the game is alone.</summary>
        public void Use(IHost next)
        {
            host?.Stop();
            host = next;
        }

        public Incoming Take()
        {
            if (host == null || !host.TryTake(out var incoming)) return null;
            silentS = 0;
            return incoming;
        }

        /// <summary>Counts a frame's real seconds towards the server's silence.</summary>
        public void CountSilence(double frameS)
        {
            frameS = Math.Min(frameS, LongestFrameS);
            silentS += frameS;
            if (silentS > SilenceS) sender?.Abandon("it has fallen silent");
            if (host?.KillIfHung(frameS) == true) events.Log("the server hangs, so it is started again");
        }

        public void SendTo(ISender next) => (sender, unsentDtS) = (next, 0);

        /// <summary>False if the message will not reach the host.</summary>
        public bool Send(JObject message)
        {
            if (sender == null) return false;
            var text = message.Compact();
            var fits = Encoding.UTF8.GetByteCount(text) <= MaxMessageBytes;
            if (fits && sender.TrySend(text)) return true;
            if (!fits) events.Log($"a \"{message["type"]}\" message of over 4 MB was not sent");
            events.Dropped++;
            return false;
        }

        public void Tick(double dtS, double realS)
        {
            unsentDtS += dtS;
            if (sender == null || realS - sentAtS < LeastTickS) return;
            // Written by hand, since this is the one message of every frame, and tokens make much more garbage.
            var dt = unsentDtS.ToString("R", CultureInfo.InvariantCulture);
            sender.TrySend("{\"type\":\"tick\",\"dt\":" + dt + "}");
            (unsentDtS, sentAtS) = (0, realS);
        }
    }
}
