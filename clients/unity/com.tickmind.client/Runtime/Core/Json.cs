using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>
    /// Strict reading of JSON, with a <see cref="FormatException"/> for whatever is amiss. Only tokens are used:
    /// Newtonsoft's serializer needs reflection, which IL2CPP's stripping breaks.
    /// </summary>
    internal static class Json
    {
        private const int MaxDepth = 32, MaxShownChars = 60;

        public static JObject Parse(string text)
        {
            using var reader = new JsonTextReader(new StringReader(text ?? ""))
            {
                DateParseHandling = DateParseHandling.None,
                MaxDepth = MaxDepth,
            };
            try
            {
                reader.Read();
                var token = JToken.Load(reader, new JsonLoadSettings { LineInfoHandling = LineInfoHandling.Ignore });
                return reader.Read() ? throw new FormatException("text follows the JSON") : token.Object("the JSON");
            }
            catch (JsonException error)
            {
                throw new FormatException($"not valid JSON: {error.Message}");
            }
        }

        public static string Compact(this JToken token) => token.ToString(Formatting.None);

        public static bool IsNull(this JToken token) => token == null || token.Type == JTokenType.Null;

        public static bool IsNumber(this JToken token) => token?.Type is JTokenType.Integer or JTokenType.Float;

        public static JObject Object(this JToken token, string what) =>
            token as JObject ?? throw token.Mismatch(what, "an object");

        public static JArray List(this JToken token, string what) =>
            token as JArray ?? throw token.Mismatch(what, "a list");

        public static string Text(this JToken token, string what) =>
            token.TextOrNull() ?? throw token.Mismatch(what, "a text");

        public static string TextOrNull(this JToken token) => token?.Type == JTokenType.String ? (string)token : null;

        /// <summary>For a list that an older server does not send. Leaves out what is no text.</summary>
        public static string[] TextsOrNone(this JToken token) =>
            (token as JArray)?.Select(TextOrNull).Where(text => text != null).ToArray() ?? Array.Empty<string>();

        public static double Number(this JToken token, string what) =>
            token.IsNumber() && Math.Abs((double)token) <= double.MaxValue
                ? (double)token
                : throw token.Mismatch(what, "a finite number");

        public static float[] Floats(this JToken token, string what, int count) =>
            token is JArray list && list.Count == count
                ? list.Select(item => (float)item.Number($"each of {what}")).ToArray()
                : throw token.Mismatch(what, $"a list of {count} numbers");

        public static FormatException Mismatch(this JToken token, string what, string expected)
        {
            var shown = token?.Compact() ?? "nothing";
            shown = shown.Length > MaxShownChars ? shown.Substring(0, MaxShownChars) + "..." : shown;
            return new FormatException($"{what} must be {expected}; got {shown}");
        }

        public static JArray Texts(IEnumerable<string> texts) => texts == null ? null : new JArray(texts);

        /// <summary>A message for the server. A field whose value is null is left out, for its default.</summary>
        public static JObject Message(string type, params (string Key, JToken Value)[] fields)
        {
            var message = new JObject { ["type"] = type };
            foreach (var (key, value) in fields)
            {
                if (value != null && !(value is JValue { Value: null })) message[key] = value;
            }
            return message;
        }
    }
}
