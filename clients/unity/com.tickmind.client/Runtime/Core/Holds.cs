using System.Collections.Generic;
using System.Linq;

namespace Tickmind
{
    /// <summary>The answers that one decision's agents keep for a while.</summary>
    internal sealed class Holds
    {
        private const int MaxHolds = 100_000, SweepFrom = 1024;
        private const double SweepEveryS = 10;
        private static readonly object Nobody = new();

        private readonly Dictionary<object, Hold> held = new();
        private double sweepS;

        public long Dropped { get; private set; }

        /// <summary>Replaces the answer with the one that the agent is holding, or else has the agent hold it.</summary>
        public void Keep(object agent, ulong mask, double holdS, double nowS, ref Answer answer)
        {
            if (!held.TryGetValue(agent ??= Nobody, out var hold))
            {
                if (!MakeRoom(nowS))
                {
                    Dropped++;
                    return;
                }
                held[agent] = hold = new Hold();
            }
            hold.LengthS = holdS;
            var isSameDecision = hold.Answer.Definition?.Shape == answer.Definition.Shape;
            if (isSameDecision && !hold.IsOver(nowS) && Mask.Has(mask, hold.Answer.Choice))
            {
                answer = hold.Answer;
                if (answer.HasShares && mask != answer.Definition.All && answer.Restrict(mask) == 0) answer = hold.Answer;
            }
            else (hold.Answer, hold.SinceS) = (answer, nowS);
        }

        private bool MakeRoom(double nowS)
        {
            if (held.Count >= SweepFrom && nowS >= sweepS) Sweep(nowS);
            return held.Count < MaxHolds;
        }

        private void Sweep(double nowS)
        {
            sweepS = nowS + SweepEveryS;
            foreach (var entry in held.Where(each => each.Value.IsOver(nowS)).ToList()) held.Remove(entry.Key);
        }

        private sealed class Hold
        {
            public Answer Answer;
            public double SinceS, LengthS;

            /// <summary>A sum of frames falls just short of a round length.</summary>
            public bool IsOver(double nowS) => nowS - SinceS >= LengthS - 1e-9;
        }
    }
}
