using System.Linq;

namespace Tickmind
{
    /// <summary>Counts since the start, from <see cref="Mind.Stats"/>. Later calls do not change them.</summary>
    public sealed class Stats
    {
        internal const int SourceCount = (int)Source.Guess + 1;

        internal readonly long[] Sources = new long[SourceCount];
        internal long[] TicketsByStatus;

        internal Stats() { }

        /// <summary>Game seconds.</summary>
        public double Time { get; internal set; }

        /// <summary>The number of answers given, those of tickets included.</summary>
        public long Decisions => Sources.Sum();

        /// <summary>The calls with a bad state, or a bad list of allowed actions.</summary>
        public long BadStates { get; internal set; }

        /// <summary>The rows that a host has sent.</summary>
        public long LiveRows { get; internal set; }

        /// <summary>The rows of loaded policies.</summary>
        public long BakedRows { get; internal set; }

        /// <summary>The answers that were not held, since 100,000 agents were holding one.</summary>
        public long HoldsDropped { get; internal set; }

        /// <summary>The number of answers from that source.</summary>
        public long Count(Source source) => Sources[(int)source];

        /// <summary>The same as a share of all answers, from 0 to 1.</summary>
        public double Share(Source source) => Count(source) / (double)System.Math.Max(Decisions, 1);

        /// <summary>The tickets of all decisions that are pending, or have ended so.</summary>
        public long Tickets(TicketStatus status) => TicketsByStatus[(int)status];
    }
}
