using System;

namespace Tickmind
{
    /// <summary>
    /// What an agent sees, by feature. Keep one and set it again each frame: that allocates nothing, and no call holds
    /// on to it.
    /// </summary>
    public sealed class State
    {
        private static readonly Value Unset = default;
        private string[] keys = new string[8];
        private Value[] values = new Value[8];
        private int count, next;

        /// <summary>Sets a number, or a category whose values are numbers. Returns this state.</summary>
        public State Set(string feature, double number) => Set(feature, new Value(ValueKind.Number, number));

        /// <summary>Sets a flag. Returns this state.</summary>
        public State Set(string feature, bool flag) => Set(feature, new Value(ValueKind.Flag, flag ? 1 : 0));

        /// <summary>Sets a category or a text. Returns this state.</summary>
        public State Set(string feature, string text) => Set(feature, new Value(ValueKind.Text, text: text));

        /// <summary>Sets a vector, with +dy north. Returns this state.</summary>
        public State Set(string feature, double dx, double dy) => Set(feature, new Value(ValueKind.Vector, dx, dy));

        /// <summary>Unsets every feature.</summary>
        public void Clear() => count = 0;

        /// <summary>Sets all that the other has, if there is one.</summary>
        internal State Merge(State other)
        {
            for (var i = 0; i < other?.count; i++) Set(other.keys[i], other.values[i]);
            return this;
        }

        /// <summary>Games mostly set features in their declared order, so the search starts at that place.</summary>
        internal ref readonly Value Get(string feature, int place)
        {
            if (place >= count || keys[place] != feature) place = Find(feature);
            return ref place < count ? ref values[place] : ref Unset;
        }

        /// <summary>Games also set features in the same order each time, so the place after the last is tried first.</summary>
        private State Set(string feature, in Value value)
        {
            var place = next < count && keys[next] == feature ? next : Find(feature);
            if (place == count)
            {
                if (count == keys.Length)
                {
                    Array.Resize(ref keys, 2 * count);
                    Array.Resize(ref values, 2 * count);
                }
                keys[count++] = feature;
            }
            values[place] = value;
            next = place + 1;
            return this;
        }

        private int Find(string feature)
        {
            var place = 0;
            while (place < count && keys[place] != feature) place++;
            return place;
        }
    }

    internal enum ValueKind { Unset, Number, Flag, Text, Vector }

    internal readonly struct Value
    {
        public readonly ValueKind Kind;
        public readonly double X, Y;
        public readonly string Text;

        public Value(ValueKind kind, double x = 0, double y = 0, string text = null) =>
            (Kind, X, Y, Text) = (kind, x, y, text);

        public bool IsNumberOrFlag => Kind is ValueKind.Number or ValueKind.Flag;

        public override string ToString() => Kind switch
        {
            ValueKind.Number => FormattableString.Invariant($"{X}"),
            ValueKind.Flag => X == 1 ? "true" : "false",
            ValueKind.Text => Text == null ? "null" : $"\"{Text}\"",
            ValueKind.Vector => FormattableString.Invariant($"({X}, {Y})"),
            _ => "nothing",
        };
    }
}
