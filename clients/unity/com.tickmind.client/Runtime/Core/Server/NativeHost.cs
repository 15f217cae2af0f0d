using System;
using System.Collections.Generic;
using System.Text;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>The native library, which runs the model in the game's own process. The first update opens it.</summary>
    internal sealed class NativeHost : IHost, ISender
    {
        private const int CharsPerCost = 24; // its messages are parsed on the game's thread, about 48 KB in an update

        private readonly JObject options;
        private readonly Decoder decoder = new();
        private readonly Queue<Incoming> endings = new();
        private readonly object gate = new(); // the runtime's last call to Stop may come from another thread
        private IntPtr handle;
        private bool hasStarted, isGreeted;

        public NativeHost(string model, int threads, string store)
        {
            options = new JObject { ["model"] = model ?? "" };
            if (threads > 0) options["threads"] = threads;
            if (!string.IsNullOrEmpty(store)) options["store"] = store;
        }

        public bool TryTake(out Incoming incoming)
        {
            lock (gate)
            {
                incoming = null;
                try
                {
                    if (!hasStarted) Open();
                    if (handle != IntPtr.Zero && Text(NativeLibrary.Poll(handle)) is { } text) incoming = Read(text);
                }
                catch (Exception error) when (IsLoadError(error))
                {
                    Fail(NotLoaded(error));
                }
                catch (FormatException error)
                {
                    Fail($"the native library is of no use: {error.Message}");
                }
                if (incoming == null && endings.Count > 0) incoming = endings.Dequeue();
                return incoming != null;
            }
        }

        public bool TrySend(string message)
        {
            lock (gate)
            {
                try
                {
                    if (handle != IntPtr.Zero) NativeLibrary.Send(handle, Bytes(message));
                }
                catch (Exception error) when (IsLoadError(error))
                {
                    Fail(NotLoaded(error));
                }
                return handle != IntPtr.Zero;
            }
        }

        /// <summary>The library cannot hang up, so its silence means nothing.</summary>
        public void Abandon(string cause) { }

        public bool KillIfHung(double frameS) => false;

        public void Stop()
        {
            lock (gate)
            {
                var open = handle;
                (handle, hasStarted) = (IntPtr.Zero, true);
                if (open == IntPtr.Zero) return;
                AppDomain.CurrentDomain.DomainUnload -= OnRuntimeEnding;
                AppDomain.CurrentDomain.ProcessExit -= OnRuntimeEnding;
                try
                {
                    NativeLibrary.Close(open);
                }
                catch (Exception error) when (IsLoadError(error))
                {
                    // A library without that function cannot be closed.
                }
            }
        }

        private void Open()
        {
            hasStarted = true;
            handle = NativeLibrary.Open(Bytes(options.Compact()));
            if (handle == IntPtr.Zero)
            {
                Fail("the native library is out of memory");
                return;
            }
            // The editor never unloads a library, so a model that outlived its scripts would keep its threads and memory.
            AppDomain.CurrentDomain.DomainUnload += OnRuntimeEnding;
            AppDomain.CurrentDomain.ProcessExit += OnRuntimeEnding;
        }

        private Incoming Read(string text)
        {
            if (!isGreeted)
            {
                Decoder.CheckHello(text);
                isGreeted = true;
                return new ConnectionChange { Sender = this };
            }
            var incoming = decoder.Read(text);
            incoming.ParsingCost = text.Length / CharsPerCost;
            return incoming;
        }

        private void Fail(string cause)
        {
            Stop();
            endings.Enqueue(new ConnectionChange());
            endings.Enqueue(new Failure { Cause = cause });
        }

        private void OnRuntimeEnding(object sender, EventArgs arguments) => Stop();

        /// <summary>Each function is looked up at its own first call.</summary>
        private static bool IsLoadError(Exception error) =>
            error is DllNotFoundException or EntryPointNotFoundException or BadImageFormatException;

        private static string NotLoaded(Exception error) =>
            "the native library is missing, or did not load; `tickmind package` puts one for each platform in "
            + $"Assets/Plugins/tickmind ({error.GetType().Name}: {error.Message})";

        private static byte[] Bytes(string text) => Encoding.UTF8.GetBytes(text + "\0");

        private static unsafe string Text(IntPtr pointer)
        {
            if (pointer == IntPtr.Zero) return null;
            var bytes = (byte*)pointer;
            var count = 0;
            while (bytes[count] != 0) count++;
            return Encoding.UTF8.GetString(bytes, count);
        }
    }
}
