using System;
using System.Collections.Concurrent;
using System.IO;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Tickmind
{
    /// <summary>Keeps a connection to one server, on the thread pool, and reconnects whenever it is lost.</summary>
    internal sealed class Connector : IHost
    {
        private const int MaxMessageBytes = 4_000_000, MaxWaiting = 1024;
        private const int FirstPauseMs = 250, LongestPauseMs = 8_000, GreetingMs = 10_000;
        private static readonly TimeSpan Lasting = TimeSpan.FromSeconds(20);

        private readonly ConcurrentQueue<Incoming> inbox = new();
        private readonly SemaphoreSlim room = new(MaxWaiting);
        private readonly CancellationTokenSource stop = new();
        private readonly string url, token;
        private readonly ServerProcess child;
        private string lastFault;

        /// <summary>Connects to the child if there is one, and else to the URL.</summary>
        public Connector(string url, ServerProcess child, string token)
        {
            (this.url, this.child, this.token) = (url, child, token);
            Task.Run(KeepConnected); // which also leaves Unity's synchronisation context behind
        }

        public bool TryTake(out Incoming incoming)
        {
            if (!inbox.TryDequeue(out incoming)) return false;
            room.Release();
            return true;
        }

        public bool KillIfHung(double frameS) => child?.KillIfHung(frameS) ?? false;

        public void Stop()
        {
            child?.Stop(); // here and now, since the editor may be about to end all threads
            Task.Run(() => stop.Cancel()); // cancelling runs the socket's continuations on the thread that does it
        }

        private async Task KeepConnected()
        {
            try
            {
                for (var pauseMs = FirstPauseMs; ; pauseMs = Math.Min(2 * pauseMs, LongestPauseMs))
                {
                    var started = DateTime.UtcNow;
                    await RunConnection();
                    if (DateTime.UtcNow - started > Lasting) pauseMs = FirstPauseMs;
                    await Task.Delay(pauseMs, stop.Token);
                }
            }
            catch (OperationCanceledException)
            {
            }
        }

        /// <summary>One connection, to its end.</summary>
        private async Task RunConnection()
        {
            using var closing = CancellationTokenSource.CreateLinkedTokenSource(stop.Token);
            var wasGreeted = false;
            try
            {
                var address = Address(child == null ? url : await child.Url());
                using var socket = new ClientWebSocket();
                if (address.IsLoopback) socket.Options.Proxy = null;
                socket.Options.SetRequestHeader("Tickmind-Client", "unity");
                if (!string.IsNullOrEmpty(token)) socket.Options.SetRequestHeader("Authorization", $"Bearer {token}");
                closing.CancelAfter(GreetingMs);
                await socket.ConnectAsync(address, closing.Token);
                var buffer = new byte[16_384];
                Decoder.CheckHello(await Receive(socket, buffer, closing.Token));
                closing.CancelAfter(Timeout.Infinite);

                var outbox = new Outbox();
                await Enqueue(new ConnectionChange { Sender = outbox }, stop.Token);
                (wasGreeted, lastFault) = (true, null);
                Task reading = Read(socket, buffer, closing.Token), writing = Write(socket, outbox, closing.Token);
                var first = await Task.WhenAny(reading, writing, outbox.Abandoned);
                closing.Cancel();
                await Task.WhenAll(reading, writing).ContinueWith(both => both.Exception);
                await first;
                throw new IOException(await outbox.Abandoned);
            }
            catch (Exception error) when (!stop.IsCancellationRequested)
            {
                if (wasGreeted) await Enqueue(new ConnectionChange(), stop.Token);
                var fault = error is OperationCanceledException ? "it does not answer" : error.GetBaseException().Message;
                if (!string.IsNullOrEmpty(token)) fault = fault.Replace(token, "<token>");
                if (fault != lastFault) await Enqueue(new Failure { Cause = $"no server: {fault}" }, stop.Token);
                lastFault = fault;
            }
            catch (Exception)
            {
                // The game has disconnected, so the error no longer matters.
            }
        }

        private async Task Read(WebSocket socket, byte[] buffer, CancellationToken closing)
        {
            var decoder = new Decoder();
            while (true) await Enqueue(decoder.Read(await Receive(socket, buffer, closing)), closing);
        }

        private static async Task Write(WebSocket socket, Outbox outbox, CancellationToken closing)
        {
            while (true)
                await socket.SendAsync(new ArraySegment<byte>(await outbox.Take(closing)), WebSocketMessageType.Text, true, closing);
        }

        /// <summary>A full inbox stops the reading, which leaves the rest with the server.</summary>
        private async Task Enqueue(Incoming incoming, CancellationToken cancel)
        {
            await room.WaitAsync(cancel);
            inbox.Enqueue(incoming);
        }

        private async Task<string> Receive(WebSocket socket, byte[] buffer, CancellationToken closing)
        {
            using var message = new MemoryStream();
            while (true)
            {
                var part = await socket.ReceiveAsync(new ArraySegment<byte>(buffer), closing);
                if (part.MessageType == WebSocketMessageType.Close)
                    throw new IOException($"it closed the connection: {part.CloseStatus} {part.CloseStatusDescription}");
                child?.NoteHeard();
                message.Write(buffer, 0, part.Count);
                if (message.Length > MaxMessageBytes) throw new IOException("it sent a message of over 4 MB");
                if (part.EndOfMessage) return Encoding.UTF8.GetString(message.GetBuffer(), 0, (int)message.Length);
            }
        }

        private static Uri Address(string url)
        {
            if (!Uri.TryCreate(url, UriKind.Absolute, out var given) || given.Scheme is not ("http" or "https"))
                throw new FormatException($"its URL must be like {Mind.DefaultUrl}; got \"{url}\"");
            var scheme = given.Scheme == "https" ? "wss" : "ws";
            return new Uri($"{scheme}://{given.Authority}{given.AbsolutePath.TrimEnd('/')}/v1/ws?policy=2");
        }
    }
}
