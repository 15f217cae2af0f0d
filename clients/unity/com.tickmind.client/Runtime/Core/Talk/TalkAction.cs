using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>What a character may do in a conversation. The model fills its arguments in the order they are added.</summary>
    public sealed class TalkAction
    {
        private readonly string words;
        private readonly JObject arguments = new();
        private readonly JArray examples = new();

        /// <summary>The words complete "I should ...".</summary>
        public TalkAction(string id, string words, Func<IReadOnlyDictionary<string, object>, string> run = null) =>
            (Id, this.words, Run) = (id ?? throw new ArgumentNullException(nameof(id)), words, run);

        /// <summary>What <see cref="Reply.Action"/> becomes.</summary>
        public string Id { get; }

        /// <summary>
        /// Called once, inside <see cref="Mind.Update"/> and before the first word, with a string, an int or a bool for
        /// each argument. It returns what happened, in words, or null. If it throws, the character says that it failed.
        /// </summary>
        public Func<IReadOnlyDictionary<string, object>, string> Run { get; }

        /// <summary>Adds an argument that is one of these texts. With none, the action is not offered.</summary>
        public TalkAction Choice(string name, params string[] choices) => Choice(name, choices.AsEnumerable());

        /// <summary>Adds an argument that is one of these texts. With none, the action is not offered.</summary>
        public TalkAction Choice(string name, IEnumerable<string> choices) => Add(name, Json.Texts(choices));

        /// <summary>Adds an argument that is one of these keys. The model sees each one's words.</summary>
        public TalkAction Choice(string name, IReadOnlyDictionary<string, string> wordsByChoice) =>
            Add(name, new JObject(wordsByChoice.Select(choice => new JProperty(choice.Key, choice.Value))));

        /// <summary>Adds an argument that is a whole number. Both ends are included.</summary>
        public TalkAction Range(string name, int min, int max) => Add(name, new JObject { ["min"] = min, ["max"] = max });

        /// <summary>Adds an argument that is true or false.</summary>
        public TalkAction Flag(string name) => Add(name, new JArray(true, false));

        /// <summary>Adds a line of the player's that calls for the action, with any of the arguments that it means.</summary>
        public TalkAction Example(string line, params (string Name, object Value)[] meant)
        {
            examples.Add(new JArray(line, new JObject(meant.Select(each => new JProperty(each.Name, each.Value)))));
            return this;
        }

        /// <summary>Of two with one id, the later counts. Null if there are none.</summary>
        internal static JObject Write(IEnumerable<TalkAction> actions)
        {
            var written = new JObject();
            foreach (var action in actions ?? Enumerable.Empty<TalkAction>()) written[action.Id] = action.Write();
            return written.HasValues ? written : null;
        }

        /// <summary>Leaves out what no argument can be.</summary>
        internal static Dictionary<string, object> ReadArguments(JToken token)
        {
            var read = new Dictionary<string, object>();
            foreach (var argument in (token as JObject ?? new JObject()).Properties())
            {
                var value = (argument.Value as JValue)?.Value;
                if (value is string or bool) read[argument.Name] = value;
                else if (value is long whole and >= int.MinValue and <= int.MaxValue) read[argument.Name] = (int)whole;
            }
            return read;
        }

        /// <summary>Words alone go as a text, which an older server takes too.</summary>
        private JToken Write() => Run == null && !arguments.HasValues && !examples.HasValues
            ? new JValue(words)
            : new JObject
            {
                ["words"] = words,
                ["arguments"] = arguments.DeepClone(),
                ["examples"] = examples.DeepClone(),
                ["run"] = Run != null,
            };

        private TalkAction Add(string name, JToken values)
        {
            arguments[name] = values;
            return this;
        }
    }
}
