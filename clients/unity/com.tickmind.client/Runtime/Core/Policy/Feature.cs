using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>Sorts values into bins, and turns a bin into the student's inputs.</summary>
    internal abstract class Feature
    {
        public const int Bad = -1;
        private const int MaxSectors = 64;

        private string[] words;

        public string Key { get; private set; }
        public int Bins { get; private set; }
        public int Inputs { get; private set; } = 1;

        /// <summary>What a good value is, in words. Features that agree in this sort values alike.</summary>
        public string Expected { get; private set; }

        public bool IsText => this is Text;

        /// <summary>Whether its values are nearer to 0 or farther from it.</summary>
        public bool HasSize => this is Number or Vector;

        public abstract int Bin(in Value value);

        public virtual void Encode(int bin, float[] inputs, int at) => inputs[at] = Scaled(bin, Bins);

        public virtual string Describe(int bin) => $"{Key}: {(bin < words.Length ? words[bin] : "?")}";

        public static Feature Read(string key, JToken token)
        {
            var what = $"feature \"{key}\"";
            var fields = token.Object(what);
            Feature feature = fields["type"].TextOrNull() switch
            {
                "number" => new Number(ReadEdges(fields, what)),
                "category" => new Category(fields["values"], what),
                "flag" => new Flag(),
                "vector" => new Vector(ReadEdges(fields, what), fields["sectors"], what),
                "text" => new Text(),
                _ => throw fields["type"].Mismatch($"the type of {what}", "number, category, flag, vector or text"),
            };
            feature.Key = string.Intern(key); // so that a game's literal matches by reference
            feature.words = feature is Flag
                ? new[] { fields["no"].TextOrNull(), fields["yes"].TextOrNull() }
                : fields["words"].TextsOrNone();
            return feature;
        }

        private static double[] ReadEdges(JObject fields, string what)
        {
            var list = fields["edges"].List($"the edges of {what}");
            var edges = list.Select(edge => edge.Number($"each edge of {what}")).ToArray();
            var rise = edges.Zip(edges.Skip(1), (low, high) => low < high).All(rises => rises);
            return rise ? edges : throw list.Mismatch($"the edges of {what}", "rising");
        }

        /// <summary>A binary search that multiplies where it could branch, since each step is a toss of a coin.</summary>
        private static int Reached(double[] edges, double value)
        {
            var bin = 0;
            for (var bins = edges.Length + 1; bins > 1; bins -= bins >> 1)
            {
                var half = bins >> 1;
                bin += half * (value >= edges[bin + half - 1] ? 1 : 0);
            }
            return bin;
        }

        private static float Scaled(int bin, int bins) => 2f * bin / Math.Max(bins - 1, 1) - 1;

        private sealed class Number : Feature
        {
            private readonly double[] edges;

            public Number(double[] edges)
            {
                (this.edges, Bins) = (edges, edges.Length + 1);
                Expected = $"a number, for the edges {new JArray(edges).Compact()}";
            }

            public override int Bin(in Value value) =>
                value.Kind == ValueKind.Number && !double.IsNaN(value.X) ? Reached(edges, value.X) : Bad;
        }

        private sealed class Flag : Feature
        {
            public Flag() => (Bins, Expected) = (2, "true or false");

            public override int Bin(in Value value) =>
                value.IsNumberOrFlag && (value.X == 0 || value.X == 1) ? (int)value.X : Bad;
        }

        private sealed class Category : Feature
        {
            private readonly Dictionary<string, int> texts = new();
            private readonly Dictionary<double, int> numbers = new();
            private readonly int none = Bad;

            public Category(JToken token, string what)
            {
                var values = token.List($"the values of {what}");
                if (values.Count == 0) throw values.Mismatch($"the values of {what}", "one or more");
                foreach (var value in values)
                {
                    if (value.IsNull()) none = Bins++;
                    else if (value.Type == JTokenType.Boolean) numbers[(bool)value ? 1 : 0] = Bins++;
                    else if (value.IsNumber()) numbers[(double)value] = Bins++;
                    else texts[value.Text($"each value of {what}")] = Bins++;
                }
                (Inputs, Expected) = (Bins, $"one of [{string.Join(",", values.Select(Written))}]");
            }

            /// <summary>The same text for 3 and for the 3.0 that Godot writes, since shapes are compared as texts.</summary>
            private static string Written(JToken value) =>
                value.IsNumber() ? ((double)value).ToString("R", CultureInfo.InvariantCulture) : value.Compact();

            public override int Bin(in Value value)
            {
                if (value.IsNumberOrFlag) return numbers.TryGetValue(value.X + 0.0, out var number) ? number : Bad;
                if (value.Kind != ValueKind.Text) return Bad;
                return value.Text == null ? none : texts.TryGetValue(value.Text, out var text) ? text : Bad;
            }

            public override void Encode(int bin, float[] inputs, int at)
            {
                for (var i = 0; i < Bins; i++) inputs[at + i] = i == bin ? 1 : 0;
            }
        }

        private sealed class Vector : Feature
        {
            private const double Turn = 2 * Math.PI;
            private const double HalfSector = 0.5 + 1e-9; // a vector between two sectors goes clockwise
            private readonly double[] edges;
            private readonly int sectors;
            private readonly float[] east, north;

            public Vector(double[] edges, JToken token, string what)
            {
                var count = token.Number($"the sectors of {what}");
                if (count < 1 || count > MaxSectors || count % 1 != 0)
                    throw token.Mismatch($"the sectors of {what}", $"a whole number from 1 to {MaxSectors}");
                (this.edges, sectors) = (edges, (int)count);
                (Bins, Inputs) = ((edges.Length + 1) * sectors, 3);
                Expected = $"two numbers, for {sectors} sectors and the edges {new JArray(edges).Compact()}";
                var bearings = Enumerable.Range(0, sectors).Select(sector => Turn * sector / sectors).ToArray();
                east = Array.ConvertAll(bearings, bearing => (float)Math.Sin(bearing));
                north = Array.ConvertAll(bearings, bearing => (float)Math.Cos(bearing));
            }

            public override int Bin(in Value value)
            {
                if (value.Kind != ValueKind.Vector || double.IsNaN(value.X) || double.IsNaN(value.Y)) return Bad;
                double x = value.X + 0.0, y = value.Y + 0.0; // turns -0.0, which Atan2 reads as south, into 0.0
                // Some runtimes give NaN for the bearing of two infinities.
                var isEndless = double.IsInfinity(x) && double.IsInfinity(y);
                var bearing = isEndless ? Math.Atan2(Math.Sign(x), Math.Sign(y)) : Math.Atan2(x, y);
                var sector = ((int)Math.Floor(bearing * sectors / Turn + HalfSector) + sectors) % sectors;
                return Reached(edges, Math.Sqrt(x * x + y * y)) * sectors + sector;
            }

            public override string Describe(int bin) =>
                base.Describe(bin / sectors) + (sectors > 1 ? $", at {bin % sectors * 360 / sectors} degrees" : "");

            public override void Encode(int bin, float[] inputs, int at)
            {
                inputs[at] = Scaled(bin / sectors, edges.Length + 1);
                inputs[at + 1] = east[bin % sectors];
                inputs[at + 2] = north[bin % sectors];
            }
        }

        /// <summary>With one bin and no inputs, it leaves the cell's number as it is.</summary>
        private sealed class Text : Feature
        {
            private const int MaxChars = 20_000;

            public Text() => (Bins, Inputs, Expected) = (1, 0, $"a text of at most {MaxChars} characters");

            public override int Bin(in Value value) => value.Text?.Length <= MaxChars ? 0 : Bad;

            public override void Encode(int bin, float[] inputs, int at) { }
        }
    }
}
