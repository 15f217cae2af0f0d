using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>How the model stands, for a loading screen. What is unknown is null.</summary>
    public sealed class ModelStatus
    {
        internal ModelStatus(JObject fields)
        {
            Model = fields["model"].TextOrNull();
            Status = fields["status"].Text("the model's status");
            Stage = fields["stage"].TextOrNull();
            Progress = fields["progress"].IsNumber() ? (float)fields["progress"].Number("progress") : (float?)null;
            Error = fields["error"].TextOrNull();
            Notice = fields["notice"].TextOrNull();
        }

        internal ModelStatus(string error) => (Status, Error) = ("unavailable", error);

        /// <summary>The model's name.</summary>
        public string Model { get; }

        /// <summary>Such as "loading", "ready" or "unavailable", which it also is when its host cannot be had.</summary>
        public string Status { get; }

        /// <summary>The step of loading that is under way.</summary>
        public string Stage { get; }

        /// <summary>How far that step is, from 0 to 1.</summary>
        public float? Progress { get; }

        /// <summary>Why the model cannot be had.</summary>
        public string Error { get; }

        /// <summary>A sentence to show to the player.</summary>
        public string Notice { get; }

        internal bool Repeats(ModelStatus last) => last != null
            && (Model, Status, Stage, Progress, Error, Notice)
            == (last.Model, last.Status, last.Stage, last.Progress, last.Error, last.Notice);
    }
}
