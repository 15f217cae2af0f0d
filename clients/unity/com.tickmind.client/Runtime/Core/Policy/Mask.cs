using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>The allowed actions, as one bit each.</summary>
    internal static class Mask
    {
        public static bool Has(ulong mask, int action) => (mask >> action & 1) != 0;

        public static bool IsSingle(ulong mask) => (mask & (mask - 1)) == 0;

        public static int First(ulong mask)
        {
            var action = 0;
            while (!Has(mask, action)) action++;
            return action;
        }

        /// <summary>False for a bad list. Its real actions still make the mask, which is never empty.</summary>
        public static bool TryRead(Definition definition, IReadOnlyList<string> allowed, out ulong mask)
        {
            mask = definition.All;
            if (allowed == null) return true;
            var (found, isValid) = (0UL, true);
            for (var i = 0; i < allowed.Count; i++)
            {
                var action = definition.IndexOf(allowed[i]);
                if (action < 0) isValid = false;
                else found |= 1UL << action;
            }
            if (found == 0) return false;
            mask = found;
            return isValid;
        }

        /// <summary>Null if all are allowed.</summary>
        public static JArray Write(Definition definition, ulong mask) =>
            mask == definition.All ? null : new JArray(definition.Actions.Where((_, action) => Has(mask, action)));
    }
}
