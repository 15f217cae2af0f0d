using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>What is known of one cell. A struct, to spare a large table a cache miss and the collector an object.</summary>
    internal readonly struct Row
    {
        public readonly int Action;
        public readonly float[] Params;
        private readonly float[] shares;

        public Row(int action, float[] shares, float[] values) => (Action, this.shares, Params) = (action, shares, values);

        /// <summary>True of the default row, which stands for none.</summary>
        public bool IsAbsent => Params == null;

        /// <summary>Null if the row is absent, and false if it says nothing about the allowed actions.</summary>
        public unsafe bool? TryAnswer(Definition definition, ulong mask, ref Answer answer)
        {
            if (IsAbsent) return null;
            answer.Set(definition, Source.Cache, Action, Params);
            if (shares == null) return Mask.Has(mask, Action);
            answer.HasShares = true;
            for (var i = 0; i < shares.Length; i++) answer.Shares[i] = shares[i];
            return answer.Restrict(mask) > 0;
        }

        /// <summary>A table's rows by cell. One that is null is absent.</summary>
        public static Dictionary<long, Row> ReadTable(JToken token, Definition definition)
        {
            var table = new Dictionary<long, Row>();
            foreach (var entry in token.Object("the table").Properties())
            {
                if (!long.TryParse(entry.Name, NumberStyles.None, CultureInfo.InvariantCulture, out var cell))
                    throw new JValue(entry.Name).Mismatch("a cell", "a whole number");
                try
                {
                    table[cell] = entry.Value.IsNull() ? default : Read(entry.Value.Object("a row"), definition);
                }
                catch (FormatException error)
                {
                    throw new FormatException($"cell {cell}: {error.Message}");
                }
            }
            return table;
        }

        private static Row Read(JObject fields, Definition definition)
        {
            var given = fields["probabilities"];
            var shares = given.IsNull() ? null : given.Floats("probabilities", definition.Actions.Length);
            if (shares != null && shares.Any(share => share < 0 || share > 1))
                throw given.Mismatch("probabilities", "from 0 to 1");
            var count = definition.ParamNames.Length;
            var values = count == 0 ? Array.Empty<float>() : fields["params"].Floats("params", count);
            return new Row(definition.ReadAction(fields["action"]), shares, values);
        }
    }
}
