using System;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>
    /// A policy's "order" lists the names whose order counts, since a JSON tool may reorder the keys of an object.
    /// </summary>
    internal static class Order
    {
        /// <summary>Puts the policy's definition in that order, in place.</summary>
        public static void Restore(JObject policy)
        {
            var definition = policy["decision"].Object("the decision");
            if (policy["order"].IsNull())
            {
                CheckUnsorted(definition);
                return;
            }
            var order = policy["order"].Object("\"order\"");
            foreach (var part in new[] { "features", "actions", "params" })
                Reorder(definition[part], order[part], $"the {part}");

            var parameters = (JObject)definition["params"];
            if (order["levels"] is not JObject levels || levels.Count != parameters.Count)
                throw order["levels"].Mismatch("the levels in \"order\"", "an object with one list for each param");
            foreach (var param in parameters.Properties())
            {
                var what = $"the levels of param \"{param.Name}\"";
                Reorder(param.Value.Object("a param")["levels"], levels[param.Name], what);
            }
        }

        /// <summary>`bake` has always written the prompt before the features, and sorting puts it after them.</summary>
        private static void CheckUnsorted(JObject definition)
        {
            var keys = definition.Properties().Select(entry => entry.Name).ToList();
            if (keys.Contains("features") && keys.IndexOf("features") < keys.IndexOf("prompt"))
            {
                throw new FormatException(
                    "its keys have been put in another order, and it has no \"order\" to restore them from; "
                    + "use the file as it was baked, or bake it again");
            }
        }

        private static void Reorder(JToken token, JToken listed, string what)
        {
            var table = token.Object(what);
            var entries = table.Properties().ToDictionary(entry => entry.Name);
            var names = (listed as JArray)?.Select(name => name.TextOrNull()).ToList();
            if (names == null || names.Count != entries.Count || entries.Keys.Except(names).Any())
            {
                var expected = $"a list with each of [{string.Join(", ", entries.Keys)}] once";
                throw listed.Mismatch($"{what} in \"order\"", expected);
            }
            table.RemoveAll();
            foreach (var name in names) table.Add(entries[name]);
        }
    }
}
