using System;
using System.Collections.Generic;

namespace Tickmind
{
    /// <summary>Calls the game's handlers, and holds what happens between updates until the next.</summary>
    internal sealed class Events
    {
        private const int MaxWaiting = 65_536, MaxLogLines = 64;
        private readonly Queue<Action> waiting = new();
        private readonly Queue<string> lines = new();

        public Action<string> Logged;

        /// <summary>How much was lost to the bound of any queue or table.</summary>
        public long Dropped;

        public void Log(string line)
        {
            if (lines.Count < MaxLogLines) lines.Enqueue(line);
            else Dropped++;
        }

        public void Later(Action work)
        {
            if (waiting.Count < MaxWaiting) waiting.Enqueue(work);
            else Dropped++;
        }

        /// <summary>What the handlers add waits for the next update, so that this one ends.</summary>
        public void Flush()
        {
            for (var left = waiting.Count; left > 0; left--) waiting.Dequeue()();
            for (var left = lines.Count; left > 0; left--) Raise(Logged, lines.Dequeue());
        }

        /// <summary>A handler that throws, as one of a destroyed object does, must not keep the rest from theirs.</summary>
        public void Raise<T>(Action<T> handlers, T argument)
        {
            if (handlers == null) return;
            foreach (var handler in handlers.GetInvocationList())
            {
                try
                {
                    ((Action<T>)handler)(argument);
                }
                catch (Exception error)
                {
                    Log($"a handler threw {error}");
                }
            }
        }
    }
}
