namespace Tickmind
{
    /// <summary>A state and its allowed actions, in a decision's terms.</summary>
    internal struct Request
    {
        /// <summary><see cref="Definition.NoCell"/> for a bad call.</summary>
        public long Cell;

        /// <summary>The actions that the game allows, and what the rules leave of them. Neither is ever empty.</summary>
        public ulong Given, Mask;

        /// <summary>The one that answers, or null.</summary>
        public Rule Rule;

        public readonly bool IsGood => Cell != Definition.NoCell;
    }
}
