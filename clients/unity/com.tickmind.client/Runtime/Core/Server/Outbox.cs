using System.Collections.Concurrent;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Tickmind
{
    /// <summary>What waits to be sent on one connection. Nothing in it ever reaches the next.</summary>
    internal sealed class Outbox : ISender
    {
        private const long MaxBytes = 8_000_000;
        private readonly ConcurrentQueue<byte[]> messages = new();
        private readonly SemaphoreSlim waiting = new(0);
        private readonly TaskCompletionSource<string> end = new(TaskCreationOptions.RunContinuationsAsynchronously);
        private long sizeBytes;

        /// <summary>Ends, with the cause, when the game's thread has given the connection up.</summary>
        public Task<string> Abandoned => end.Task;

        public void Abandon(string cause) => end.TrySetResult(cause);

        public bool TrySend(string text)
        {
            var message = Encoding.UTF8.GetBytes(text);
            if (Interlocked.Add(ref sizeBytes, message.Length) > MaxBytes)
            {
                Abandon("it does not read what is sent to it"); // only a new connection brings the two back in step
                return false;
            }
            messages.Enqueue(message);
            waiting.Release();
            return true;
        }

        public async Task<byte[]> Take(CancellationToken stop)
        {
            await waiting.WaitAsync(stop);
            messages.TryDequeue(out var message);
            Interlocked.Add(ref sizeBytes, -message.Length);
            return message;
        }
    }
}
