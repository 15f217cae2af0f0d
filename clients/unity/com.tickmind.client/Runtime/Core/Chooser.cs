using System.Collections.Generic;

namespace Tickmind
{
    /// <summary>Picks the candidate for which one action is likeliest. Once warm, it allocates nothing.</summary>
    internal sealed class Chooser
    {
        private readonly State merged = new();
        private List<double> rank = new(), bestRank = new();

        /// <summary>The candidate's index, or -1 if there are none.</summary>
        public int Choose(Decision decision, State state, IReadOnlyList<State> candidates, int prefer, IReadOnlyList<string> allowed)
        {
            var (best, bestCell) = (-1, 0L);
            for (var i = 0; i < candidates.Count; i++)
            {
                merged.Clear();
                if (candidates[i] != null) merged.Merge(state).Merge(candidates[i]);
                var answer = default(Answer);
                var request = decision.Check(merged, allowed);
                decision.Decide(request, ref answer);
                decision.Count(answer.Source);
                Rank(request, answer, prefer);
                var order = best < 0 ? -1 : Compare(rank, bestRank);
                if (order > 0 || order == 0 && request.Cell >= bestCell) continue;
                (best, bestCell, rank, bestRank) = (i, request.Cell, bestRank, rank);
            }
            return best;
        }

        /// <summary>The lowest is the best. Rules and wide bins make many ties, which the state's own numbers settle.</summary>
        private void Rank(in Request request, in Answer answer, int prefer)
        {
            rank.Clear();
            var weight = answer.Source == Source.Fallback ? 0.5 : 1; // a fallback is a guess
            rank.Add(request.IsGood ? -weight * answer.Share(prefer) : 1);
            if (!request.IsGood) return;
            foreach (var feature in answer.Definition.Features)
            {
                ref readonly var value = ref merged.Get(feature.Key, 0);
                if (feature.HasSize) rank.Add(value.X * value.X + value.Y * value.Y);
            }
            foreach (var feature in answer.Definition.Features)
            {
                if (!feature.HasSize) continue;
                rank.Add(merged.Get(feature.Key, 0).X);
                rank.Add(merged.Get(feature.Key, 0).Y);
            }
        }

        private static int Compare(List<double> one, List<double> other)
        {
            for (var i = 0; i < one.Count && i < other.Count; i++)
            {
                if (one[i] != other[i]) return one[i] < other[i] ? -1 : 1;
            }
            return 0;
        }
    }
}
