using System;
using System.Diagnostics;
using System.Threading;
using Line = System.Runtime.CompilerServices.CallerLineNumberAttribute;

namespace Tickmind.Tests
{
    internal static class Check
    {
        private const int TimeoutS = 120, FrameMs = 5;

        public static void That(bool holds, object what = null, [Line] int line = 0)
        {
            if (!holds) throw new Exception($"line {line}: {what}");
        }

        public static void Same<T>(T got, T expected, object what = null, [Line] int line = 0) =>
            That(Equals(got, expected), $"got {got}, expected {expected} {what}", line);

        public static void Near(double got, double expected, object what = null, [Line] int line = 0) =>
            That(Math.Abs(got - expected) <= 1e-4, $"got {got}, expected {expected} {what}", line);

        /// <summary>Plays frames until the condition holds.</summary>
        public static void Until(Func<bool> holds, Action frame = null, object what = null, [Line] int line = 0)
        {
            for (var clock = Stopwatch.StartNew(); !holds(); Thread.Sleep(FrameMs))
            {
                That(clock.Elapsed.TotalSeconds < TimeoutS, what ?? "it never happened", line);
                frame?.Invoke();
            }
        }

        /// <summary>On this thread, in the second of two runs.</summary>
        public static long WarmBytes(Action work)
        {
            work();
            var before = GC.GetAllocatedBytesForCurrentThread();
            work();
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
    }
}
