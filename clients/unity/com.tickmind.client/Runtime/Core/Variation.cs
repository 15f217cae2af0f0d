namespace Tickmind
{
    /// <summary>Draws an agent's action from an answer's probabilities.</summary>
    internal sealed class Variation
    {
        private readonly uint seed;
        private long draws;

        public Variation(string decision) => seed = Hash(decision);

        /// <summary>An agent draws the same in the same cell, so it does not dither from frame to frame.</summary>
        public void Vary(object agent, long cell, ref Answer answer)
        {
            if (!answer.HasShares) return;
            long number = agent switch
            {
                null => ~++draws,
                int whole => whole,
                long whole => whole,
                string text => Hash(text),
                _ => agent.GetHashCode(),
            };
            var left = Mix(Mix(Mix(Mix(seed, number), number >> 32), cell), cell >> 32) / 4294967296.0;
            for (var action = 0; action < answer.Definition.Actions.Length; action++)
            {
                if ((left -= answer.Share(action)) >= 0) continue;
                if (action != answer.Choice) (answer.Choice, answer.Reason) = (action, null);
                return;
            }
        }

        /// <summary>A string's own hash code differs from run to run.</summary>
        private static uint Hash(string text)
        {
            var hash = 5381u;
            foreach (var letter in text) hash = unchecked(hash * 33 + letter);
            return hash;
        }

        private static uint Mix(uint state, long part)
        {
            unchecked
            {
                var bits = state ^ (uint)part;
                bits = (bits >> 16 ^ bits) * 0x45d9f3b;
                bits = (bits >> 16 ^ bits) * 0x45d9f3b;
                return bits >> 16 ^ bits;
            }
        }
    }
}
