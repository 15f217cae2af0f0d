using System;
using System.Collections.Generic;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>A baked decision, for <see cref="Mind.Load"/>.</summary>
    public sealed class Policy
    {
        private const string Format = "tickmind-policy";

        internal readonly Definition Definition;
        internal readonly Dictionary<long, Row> Table;
        internal readonly Rules Rules;
        internal Student Student;

        /// <summary>The definition in its baked order, prompt and all, for the server.</summary>
        internal readonly string DefinitionJson;

        internal Policy(JObject fields)
        {
            if (fields["format"].TextOrNull() != Format)
                throw new FormatException("the file is not a policy; `tickmind bake` makes one");
            if (fields["version"].Number("the version") is not (1 or 2))
                throw fields["version"].Mismatch("the version", "1 or 2 (upgrade this package for a later one)");
            Order.Restore(fields);
            Definition = new Definition(fields["decision"]);
            DefinitionJson = fields["decision"].Compact();
            Rules = new Rules(fields["rules"], Definition);
            Table = Row.ReadTable(fields["table"], Definition);
            Student = Student.Read(fields, Definition);
        }

        /// <summary>The decision's name.</summary>
        public string Name => Definition.Name;

        /// <summary>
        /// Reads the text of a policy.json, or says what is wrong with it. A large one takes a while, and may be read on
        /// any thread.
        /// </summary>
        public static bool TryParse(string json, out Policy policy, out string error)
        {
            try
            {
                (policy, error) = (new Policy(Json.Parse(json?.TrimStart('\uFEFF'))), null);
            }
            catch (FormatException fault)
            {
                (policy, error) = (null, fault.Message);
            }
            return policy != null;
        }

        internal Row Find(long cell) => Table.TryGetValue(cell, out var row) ? row : default;
    }
}
