using System.IO;
using System.Linq;
using System.Reflection;
using Newtonsoft.Json.Linq;
using Tickmind.Samples;
using Unity.InferenceEngine;
using UnityEngine;
using static Tickmind.Tests.Check;
using static Tickmind.Tests.Game;

namespace Tickmind.Tests
{
    /// <summary>The components and the sample, on the fakes of FakeUnity.cs.</summary>
    internal static class ComponentTests
    {
        private const BindingFlags Hidden = BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

        static ComponentTests() => Time.deltaTime = 0.15f;

        public static void TheHostSurvivesASceneChangeAndASecondPlay()
        {
            lock (typeof(MindHost)) PlayTwice();
        }

        public static void APackagedGameNeedsNoSetupAndUnloadsItsModelOnQuitting()
        {
            lock (typeof(MindHost)) PlayPackaged();
        }

        private static void PlayPackaged()
        {
            var data = Directory.CreateDirectory(Path.Combine(Setting("scratch"), "StreamingAssets", "tickmind")).FullName;
            File.Copy(Setting("keeper"), Path.Combine(data, "keeper.policy.json"), true);
            File.WriteAllText(Path.Combine(data, "model.gguf"), "");
            (Application.streamingAssetsPath, Application.persistentDataPath) = (Path.GetDirectoryName(data), "/saves");
            BeginPlay();
            var host = new MindHost { gameObject = new GameObject() };
            Send(host, "OnEnable");
            Application.streamingAssetsPath = "";
            Send(host, "Update");
            var library = new StandIn($"{{\"model\":\"{data}/model.gguf\",\"store\":\"/saves/tickmind.db\"}}");
            That(library.IsOpen && MindHost.Decide("keeper", Shot(-2)).Action == "left");
            Application.Quit();
            That(!library.IsOpen);
        }

        private static void BeginPlay() => typeof(MindHost).GetMethods(Hidden)
            .Single(method => method.IsDefined(typeof(RuntimeInitializeOnLoadMethodAttribute))).Invoke(null, null);

        private static void PlayTwice()
        {
            var policies = new[] { new TextAsset { text = File.ReadAllText(Setting("keeper")) }, null };
            MindHost Wake()
            {
                var host = new MindHost { gameObject = new GameObject() };
                Field(host, "policies").SetValue(host, policies);
                Send(host, "OnEnable");
                return host;
            }

            var connections = 0;
            for (var play = 1; play <= 2; play++)
            {
                BeginPlay();
                MindHost.Mind.ConnectionChanged += isConnected => connections += isConnected ? 1 : 0;
                var first = Wake();
                Same(MindHost.Decide("keeper", Shot(-2)).Action, "left");
                MindHost.Mind.Connect(Setting("url"), Setting("token"));
                Until(() => MindHost.Mind.IsConnected, () => Send(first, "Update"));

                var second = Wake();
                Send(second, "OnDisable");
                That(MindHost.Mind.IsConnected && first.gameObject.OutlivesScene && !second.gameObject.OutlivesScene);
                Send(first, "OnDisable");
                Same((MindHost.Mind.IsConnected, connections), (false, play));
            }
            Same(string.Join("\n", Debug.Lines), "");
        }

        public static void AShippedServerIsFoundBesideTheGameOnEverySystem()
        {
            var layouts = new[]
            {
                (RuntimePlatform.OSXPlayer, "Game.app/Contents", "Game.app/Contents/MacOS/tickmind/tickmind"),
                (RuntimePlatform.OSXPlayer, "Game.app/Contents", "Game.app/tickmind/tickmind"),
                (RuntimePlatform.OSXPlayer, "Game.app/Contents", "tickmind/tickmind"),
                (RuntimePlatform.OSXEditor, "Assets", "tickmind/tickmind"),
                (RuntimePlatform.WindowsPlayer, "Game_Data", "tickmind/tickmind.exe"),
                (RuntimePlatform.LinuxPlayer, "Game_Data", "tickmind/tickmind"),
            };
            foreach (var (platform, data, server) in layouts)
            {
                var root = Path.Combine(Setting("scratch"), Path.GetRandomFileName());
                var program = Path.Combine(root, server);
                (Application.platform, Application.dataPath) = (platform, Directory.CreateDirectory($"{root}/{data}").FullName);
                Directory.CreateDirectory(Path.GetDirectoryName(program));
                File.WriteAllText(program, "");
                Same((string)typeof(MindHost).GetMethod("Shipped", Hidden).Invoke(null, new[] { "tickmind/tickmind" }), program);
            }
        }

        public static void AnAnimatorsParameterEasesBetweenActions()
        {
            using var game = new Game(Setting("keeper"));
            var (animator, blend) = (new Animator(), new AnimatorBlend { gameObject = new GameObject() });
            blend.gameObject.Components.Add(animator);
            var inspector = JArray.Parse("[{name: 'Lean', terms: [{action: 'left', value: -1}, {action: 'right', value: 1}]}]");
            Field(blend, "parameters").SetValue(blend, inspector.ToObject(Field(blend, "parameters").FieldType));
            Send(blend, "OnEnable");
            foreach (var (action, lean) in new[] { ("left", -1), ("right", 0), ("right", 0.5) })
            {
                blend.Answer = game.Mind.Decide("keeper", Shot(0), new[] { action });
                Send(blend, "Update");
                Near(animator.Floats[Animator.StringToHash("Lean")], lean);
            }
        }

        public static void TheRunnerNeverTouchesABufferThatIsAtWork()
        {
            using var runner = new PolicyRunner(new ModelAsset(), 1, 1);
            for (Tensor.Frame = 0; Tensor.Frame < 4; Tensor.Frame++)
            {
                for (var tries = 0; tries < 2; tries++)
                {
                    runner.Set(0, 0, Tensor.Frame);
                    runner.SwapIfDone();
                    Same(runner.HasAnswers ? runner.Action(0) : -1, Tensor.Frame - 1);
                }
            }
        }

        private static FieldInfo Field(object target, string name) => target.GetType().GetField(name, Hidden);

        private static void Send(object target, string message) => target.GetType().GetMethod(message, Hidden).Invoke(target, null);
    }
}
