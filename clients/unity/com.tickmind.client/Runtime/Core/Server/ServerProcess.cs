using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

namespace Tickmind
{
    /// <summary>The server as the game's child.</summary>
    internal sealed class ServerProcess
    {
        private const int StartMs = 120_000, LastWordsMs = 1_000;
        private const int FirstWordUs = 120_000_000, HungUs = 30_000_000;

        private readonly string[] command, arguments;
        private volatile Process process;
        private volatile bool isStopped;
        private volatile string url;
        private int untilHungUs;

        public ServerProcess(IEnumerable<string> command, IEnumerable<string> arguments) =>
            (this.command, this.arguments) = (command.DefaultIfEmpty("tickmind").ToArray(), arguments.ToArray());

        /// <summary>Where it listens. Starts it unless it is running, so never call this on the game's thread.</summary>
        public async Task<string> Url()
        {
            if (url is { } known && !process.HasExited) return known;
            if (isStopped) throw new OperationCanceledException();
            url = null;
            process?.Dispose();

            var firstLine = new TaskCompletionSource<string>(TaskCreationOptions.RunContinuationsAsynchronously);
            var lastWords = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
            var lastLine = "it said nothing";
            process = Start();
            if (isStopped) Kill();
            // Both pipes are read to their end, or the server would block on a full one.
            process.OutputDataReceived += (_, line) => firstLine.TrySetResult(line.Data);
            process.ErrorDataReceived += (_, line) =>
            {
                if (line.Data == null) lastWords.TrySetResult(true);
                else if (line.Data != "") lastLine = line.Data;
            };
            process.BeginOutputReadLine();
            process.BeginErrorReadLine();

            await Task.WhenAny(firstLine.Task, Task.Delay(StartMs));
            var first = firstLine.Task.IsCompleted ? firstLine.Task.Result : null;
            if (first != null && first.StartsWith("http://", StringComparison.Ordinal))
            {
                Volatile.Write(ref untilHungUs, FirstWordUs);
                return url = first.Trim();
            }
            await Task.WhenAny(lastWords.Task, Task.Delay(LastWordsMs));
            Kill();
            throw new IOException($"`{command[0]}` gave no URL: {first ?? lastLine}");
        }

        public void NoteHeard() => Volatile.Write(ref untilHungUs, HungUs);

        /// <summary>Counts a frame's real seconds. Once it is killed, <see cref="Url"/> starts another.</summary>
        public bool KillIfHung(double frameS)
        {
            if (url == null || Interlocked.Add(ref untilHungUs, -(int)(1e6 * frameS)) >= 0) return false;
            Volatile.Write(ref untilHungUs, FirstWordUs);
            Kill();
            return true;
        }

        /// <summary>Does not wait for the end.</summary>
        public void Stop()
        {
            isStopped = true;
            Kill();
        }

        private Process Start()
        {
#if ENABLE_IL2CPP && !UNITY_EDITOR
            // Process compiles there, but the runtime leaves the call that creates one unimplemented.
            throw new IOException("an IL2CPP build cannot start a server; start it outside the game, and use Connect");
#else
            try
            {
                using var game = Process.GetCurrentProcess();
                var serve = new[] { "serve", "--port", "0", "--parent", game.Id.ToString(CultureInfo.InvariantCulture) };
                var line = string.Join(" ", command.Skip(1).Concat(serve).Concat(arguments).Select(Quoted));
                return Process.Start(new ProcessStartInfo(command[0], line)
                {
                    UseShellExecute = false,
                    CreateNoWindow = true,
                    RedirectStandardOutput = true,
                    RedirectStandardError = true,
                });
            }
            catch (Exception error)
            {
                throw new IOException($"`{command[0]}` cannot be started ({error.Message}); install it, or give its full path");
            }
#endif
        }

        private void Kill()
        {
            try
            {
                process?.Kill();
            }
            catch (Exception error) when (error is InvalidOperationException or Win32Exception)
            {
                // It has ended already.
            }
        }

        /// <summary>By Windows' rules, which .NET uses everywhere: backslashes count only before a quote.</summary>
        private static string Quoted(string argument) =>
            "\"" + Regex.Replace(Regex.Replace(argument, @"(\\*)""", @"$1$1\"""), @"(\\+)\z", "$1$1") + "\"";
    }
}
