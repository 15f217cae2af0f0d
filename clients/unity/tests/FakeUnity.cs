// As much of Unity's and Sentis's API as the package uses, after their documentation. With it the components compile and
// their own logic runs. It proves nothing about Unity.

using System;
using System.Collections.Generic;

namespace UnityEngine
{
    public class Object
    {
        public string name;
        public bool OutlivesScene;
        public static void DontDestroyOnLoad(Object target) => target.OutlivesScene = true;
        public static void Destroy(Object target) { }
    }

    public sealed class GameObject : Object
    {
        public readonly List<Component> Components = new();
        public Transform transform { get; } = new();
        public static GameObject CreatePrimitive(PrimitiveType type) => new();
    }

    public class Component : Object
    {
        public GameObject gameObject { get; set; }
        public Transform transform => gameObject.transform;
        public T GetComponent<T>() where T : Component => (T)gameObject.Components.Find(component => component is T);
    }

    public class MonoBehaviour : Component { }

    public class Transform : Component
    {
        public Vector3 localPosition, localEulerAngles;
        public void SetParent(Transform parent) { }
    }

    public class Animator : Component
    {
        public readonly Dictionary<int, float> Floats = new();
        public static int StringToHash(string name) => name.GetHashCode();
        public void SetFloat(int id, float value) => Floats[id] = value;
    }

    public static class Debug
    {
        public static readonly List<object> Lines = new();
        public static void Log(object message) => Lines.Add(message);
        public static void LogWarning(object message) => Lines.Add(message);
        public static void LogError(object message, Object context) => Lines.Add(message);
    }

    public static class Application
    {
        public static string dataPath, streamingAssetsPath = "", persistentDataPath;
        public static RuntimePlatform platform;
        public static event Action quitting;
        public static void Quit() => quitting?.Invoke();
    }

    public class TextAsset : Object { public string text; }
    public struct Vector3 { public Vector3(float x, float y, float z) { } }
    public static class Mathf { public static float Sin(float f) => (float)Math.Sin(f); }
    public static class Time { public static float time, deltaTime; }
    public enum RuntimePlatform { OSXEditor, OSXPlayer, WindowsPlayer, LinuxPlayer }
    public enum PrimitiveType { Capsule }
    public enum RuntimeInitializeLoadType { SubsystemRegistration }

    public sealed class AddComponentMenu : Attribute { public AddComponentMenu(string menuName) { } }
    public sealed class DefaultExecutionOrder : Attribute { public DefaultExecutionOrder(int order) { } }
    public sealed class DisallowMultipleComponent : Attribute { }
    public sealed class MinAttribute : Attribute { public MinAttribute(float min) { } }
    public sealed class RequireComponent : Attribute { public RequireComponent(Type requiredComponent) { } }
    public sealed class SerializeField : Attribute { }
    public sealed class TooltipAttribute : Attribute { public TooltipAttribute(string tooltip) { } }

    public sealed class RuntimeInitializeOnLoadMethodAttribute : Attribute
    {
        public RuntimeInitializeOnLoadMethodAttribute(RuntimeInitializeLoadType loadType) { }
    }
}

namespace Unity.Profiling
{
    public struct ProfilerMarker
    {
        public ProfilerMarker(string name) { }
        public AutoScope Auto() => default;
        public struct AutoScope : IDisposable { public void Dispose() { } }
    }
}

namespace Unity.Jobs
{
    public struct JobHandle { public static void ScheduleBatchedJobs() { } }
}

namespace Unity.InferenceEngine
{
    public enum BackendType { CPU }
    public class Model { }
    public class ModelAsset : UnityEngine.Object { }
    public static class ModelLoader { public static Model Load(ModelAsset modelAsset) => new(); }
    public struct TensorShape { public TensorShape(int d1, int d0) { } }

    public abstract class Tensor : IDisposable
    {
        /// <summary>The job system's progress: a tensor is ready in the frame after the one that scheduled it.</summary>
        public static int Frame;
        public int ReadyIn;
        public bool IsReadbackRequestDone() => Frame >= ReadyIn;
        public void Dispose() { }
    }

    public class Tensor<T> : Tensor where T : unmanaged
    {
        private readonly Dictionary<(int, int), T> items = new();
        public Tensor(TensorShape shape, bool clearOnInit = true) { }

        public T this[int d1, int d0]
        {
            get => IsReadbackRequestDone() ? items[(d1, d0)] : throw new InvalidOperationException("still pending");
            set => items[(d1, d0)] = IsReadbackRequestDone() ? value : throw new InvalidOperationException("still pending");
        }
    }

    /// <summary>Its action for the first agent is that agent's first column.</summary>
    public class Worker : IDisposable
    {
        private readonly Tensor<int> action = new(default);
        private readonly Tensor<float> probabilities = new(default);
        public Worker(Model model, BackendType backendType) { }
        public Tensor PeekOutput(string name) => name == "action" ? action : (Tensor)probabilities;
        public void Dispose() { }

        public void Schedule(Tensor input)
        {
            action[0, 0] = (int)((Tensor<float>)input)[0, 0];
            input.ReadyIn = action.ReadyIn = probabilities.ReadyIn = Tensor.Frame + 1;
        }
    }
}
