using System;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>Small networks that imitate the model.</summary>
    internal sealed class Student
    {
        private const double LeastThreshold = 0.7;
        private const float LeastAllowedShare = 0.02f; // below it, the order among the allowed actions is noise

        /// <summary>The confidence from which it has no need to ask the model.</summary>
        public readonly double Sure;

        /// <summary>The confidence from which it answers.</summary>
        public readonly double Threshold;

        private readonly Network[] voters;
        private readonly Network paramsNetwork;
        private readonly bool ranks;
        private readonly int width;
        private readonly float[] inputs;

        private Student(JObject fields, JToken threshold, Definition definition)
        {
            var (actions, paramCount) = (definition.Actions.Length, definition.ParamNames.Length);
            width = definition.Features.Sum(feature => feature.Inputs);
            inputs = new float[width + actions];
            voters = fields["voters"].List("voters").Select(voter => new Network(voter, width, actions)).ToArray();
            if (voters.Length == 0) throw fields["voters"].Mismatch("voters", "one or more");
            paramsNetwork = paramCount == 0 ? null : new Network(fields["params"], inputs.Length, paramCount);
            Threshold = Math.Max(threshold.IsNull() ? 0 : threshold.Number("threshold"), LeastThreshold);
            Sure = fields["sure"].Number("sure");
            ranks = fields["ranks"] is JValue { Value: true };
        }

        /// <summary>The student in a policy or a message; null if it has none.</summary>
        public static Student Read(JObject holder, Definition definition) => holder["student"].IsNull()
            ? null
            : new Student(holder["student"].Object("the student"), holder["threshold"], definition);

        /// <summary>False below the threshold. The confidence is 0 if the mask leaves it nothing to go by.</summary>
        public unsafe bool TryAnswer(Definition definition, int[] bins, ulong mask, ref Answer answer, out float confidence)
        {
            var features = definition.Features;
            for (int i = 0, at = 0; i < features.Length; at += features[i++].Inputs) features[i].Encode(bins[i], inputs, at);
            Vote(definition, ref answer);
            var isFavouriteAllowed = Mask.Has(mask, answer.Choice);
            var share = answer.Restrict(mask);
            var isUsable = share > 0 && (isFavouriteAllowed || ranks && share >= LeastAllowedShare);
            confidence = isUsable ? answer.Shares[answer.Choice] : 0;
            if (!(confidence >= Threshold)) return false;
            if (paramsNetwork != null) SetParams(definition, ref answer);
            return true;
        }

        private unsafe void Vote(Definition definition, ref Answer answer)
        {
            var count = definition.Actions.Length;
            answer.Set(definition, Source.Student, 0, definition.Defaults);
            answer.HasShares = true;
            for (var i = 0; i < count; i++) answer.Shares[i] = 0;
            foreach (var voter in voters)
            {
                var scores = voter.Run(inputs);
                float top = scores[0], total = 0;
                for (var i = 1; i < count; i++) top = scores[i] > top ? scores[i] : top;
                for (var i = 0; i < count; i++) total += scores[i] = (float)Math.Exp(scores[i] - top);
                for (var i = 0; i < count; i++) answer.Shares[i] += scores[i] / (total * voters.Length);
            }
            for (var i = 1; i < count; i++)
            {
                if (answer.Shares[i] > answer.Shares[answer.Choice]) answer.Choice = i;
            }
        }

        private unsafe void SetParams(Definition definition, ref Answer answer)
        {
            for (var i = width; i < inputs.Length; i++) inputs[i] = i - width == answer.Choice ? 1 : 0;
            var parts = paramsNetwork.Run(inputs);
            for (var i = 0; i < definition.Lows.Length; i++)
            {
                var part = parts[i] > 1 ? 1 : parts[i] > 0 ? parts[i] : 0;
                answer.Params[i] = definition.Lows[i] + (definition.Highs[i] - definition.Lows[i]) * part;
            }
        }
    }
}
