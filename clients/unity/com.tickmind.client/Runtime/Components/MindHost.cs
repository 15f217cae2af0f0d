using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Unity.Profiling;
using UnityEngine;

namespace Tickmind
{
    /// <summary>
    /// Drives the game's one <see cref="Tickmind.Mind"/>. The first host outlives its scene, so give it an object of its
    /// own. A later one only adds its decisions, so any scene may have one. Untested in an editor.
    /// </summary>
    [AddComponentMenu("Tickmind/Mind Host"), DefaultExecutionOrder(-1000), DisallowMultipleComponent]
    public sealed class MindHost : MonoBehaviour
    {
        private static readonly ProfilerMarker UpdateMarker = new("Tickmind.Update"), DecideMarker = new("Tickmind.Decide");
        private static readonly HashSet<TextAsset> Loaded = new();
        private static Mind mind;
        private static MindHost driver;

        [SerializeField, Tooltip("The policy.json files that `tickmind bake` wrote.")]
        private TextAsset[] policies = Array.Empty<TextAsset>();

        [SerializeField, Tooltip("The names of decisions that the server is started with.")]
        private string[] follow = Array.Empty<string>();

        [SerializeField, Tooltip("With None, the model in StreamingAssets/tickmind is used, if there is one.")]
        private Server server = Server.None;

        [SerializeField, Tooltip("For Connect.")]
        private string url = Mind.DefaultUrl;

        [SerializeField, Tooltip("For Start: the program and its leading arguments. It is sought beside the game first.")]
        private string[] command = { "tickmind" };

        [SerializeField, Tooltip("For Start: the arguments of `serve`.")]
        private string[] arguments = Array.Empty<string>();

        private enum Server { None, Connect, Start }

        /// <summary>Never null, so scripts may use it in any order of waking and dying. For the main thread.</summary>
        public static Mind Mind
        {
            get
            {
                if (mind != null) return mind;
                mind = new Mind();
                mind.Logged += line => Debug.LogWarning($"Tickmind: {line}");
                return mind;
            }
        }

        /// <summary>What `tickmind package` writes. On Android and the web it is no folder, so nothing is found there.</summary>
        private static string DataFolder => Path.Combine(Application.streamingAssetsPath, "tickmind");

        /// <summary><see cref="Tickmind.Mind.Decide"/> under a profiler marker.</summary>
        public static Answer Decide(
            string decision, State state, IReadOnlyList<string> allowed = null, object agent = null, double hold = 0, bool vary = false)
        {
            using (DecideMarker.Auto()) return Mind.Decide(decision, state, allowed, agent, hold, vary);
        }

        /// <summary>With domain reload off, the last Play's mind and its handlers would still be here.</summary>
        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.SubsystemRegistration)]
        private static void ForgetLastPlay()
        {
            mind?.Dispose();
            (mind, driver) = (null, null);
            Loaded.Clear();
            Application.quitting -= Quit;
            Application.quitting += Quit;
        }

        /// <summary>A script may have loaded a model after the host was disabled.</summary>
        private static void Quit() => mind?.Dispose();

        // Not Awake, which is skipped after scripts are recompiled during Play.
        private void OnEnable()
        {
            foreach (var asset in policies) Load(asset);
            if (driver == null) LoadPackagedPolicies();
            foreach (var decision in follow) Mind.Follow(decision);
            if (driver != null) return;
            driver = this;
            transform.SetParent(null); // only a root can outlive its scene
            DontDestroyOnLoad(gameObject);
            if (server == Server.Connect) Mind.Connect(url);
            if (server == Server.Start) Mind.StartServer(command.Take(1).Select(Shipped).Concat(command.Skip(1)), arguments);
            var model = Path.Combine(DataFolder, "model.gguf");
            if (Mind.IsAlone && File.Exists(model)) Mind.LoadModel(model, store: Path.Combine(Application.persistentDataPath, "tickmind.db"));
        }

        private void Update()
        {
            if (driver != this) return;
            using (UpdateMarker.Auto()) Mind.Update(Time.deltaTime);
        }

        private void OnDisable()
        {
            if (driver != this) return;
            driver = null;
            Mind.Disconnect();
        }

        /// <summary>Once only, since loading again would drop what the server has pushed.</summary>
        private void Load(TextAsset asset)
        {
            if (asset != null && Loaded.Add(asset)) Load(asset.name, asset.text);
        }

        private void Load(string file, string json)
        {
            if (Policy.TryParse(json, out var policy, out var error)) Mind.Load(policy);
            else Debug.LogError($"Tickmind: {file}: {error}", this);
        }

        /// <summary>A decision that the game has loaded by itself stays.</summary>
        private void LoadPackagedPolicies()
        {
            const string Suffix = ".policy.json";
            try
            {
                foreach (var file in Directory.Exists(DataFolder) ? Directory.GetFiles(DataFolder, "*" + Suffix) : Array.Empty<string>())
                {
                    if (!Mind.IsDefined(Path.GetFileName(file).Replace(Suffix, ""))) Load(file, File.ReadAllText(file));
                }
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                Debug.LogError($"Tickmind: {error.Message}", this);
            }
        }

        /// <summary>The program's path if it lies beside the game. A player may start that from any working directory.</summary>
        private static string Shipped(string program)
        {
            // On macOS the data path is Game.app/Contents, and the executable is in its folder MacOS.
            var folders = Application.platform == RuntimePlatform.OSXPlayer ? new[] { "MacOS", "..", "../.." } : new[] { ".." };
            return folders.Select(folder => $"{Application.dataPath}/{folder}/{program}")
                .SelectMany(path => new[] { path, path + ".exe" })
                .Where(File.Exists).Select(Path.GetFullPath).FirstOrDefault() ?? program;
        }
    }
}
