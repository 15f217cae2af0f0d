using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Security.Cryptography;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Tickmind.Tests
{
    /// <summary>A server on a free loopback port that sends what the test tells it to, and keeps what it receives.</summary>
    internal sealed class FakeServer : IDisposable
    {
        private const string HandshakeSalt = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"; // RFC 6455
        private readonly TcpListener listener = new(IPAddress.Loopback, 0);
        private readonly ConcurrentQueue<JObject> received = new();
        private readonly Game game;
        private TcpClient client;
        private WebSocket socket;

        public FakeServer(Game game, bool connects = true)
        {
            this.game = game;
            listener.Start();
            if (connects) game.Mind.Connect(Url);
        }

        public string Url => $"http://{listener.LocalEndpoint}";

        /// <summary>Accepts the game's next connection.</summary>
        public FakeServer Accept(int protocol = 1)
        {
            game.Until(listener.Pending);
            client = listener.AcceptTcpClient();
            var (request, key) = (new StreamReader(client.GetStream()), "");
            for (var line = request.ReadLine(); line != ""; line = request.ReadLine())
                key = line.StartsWith("Sec-WebSocket-Key:") ? line.Split(' ')[1] : key;
            var acceptKey = Convert.ToBase64String(SHA1.Create().ComputeHash(Encoding.ASCII.GetBytes(key + HandshakeSalt)));
            client.GetStream().Write(Encoding.ASCII.GetBytes(
                $"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: {acceptKey}\r\n\r\n"));
            socket = WebSocket.CreateFromStream(client.GetStream(), true, null, Timeout.InfiniteTimeSpan);
            _ = Listen(socket);
            Send($"{{'type': 'hello', 'protocol': {protocol}}}");
            if (protocol == 1) game.Until(() => game.Mind.IsConnected);
            return this;
        }

        /// <summary>Single quotes become double ones.</summary>
        public void Send(string json) => socket.SendAsync(
            new ArraySegment<byte>(Encoding.UTF8.GetBytes(json.Replace('\'', '"'))), WebSocketMessageType.Text, true, default).Wait();

        /// <summary>Plays until the game has taken in all that was sent, and the server all that the game had sent.</summary>
        public void CatchUp()
        {
            var mark = Guid.NewGuid().ToString();
            Send($"{{'type': 'status', 'status': 'ready', 'notice': '{mark}'}}");
            game.Until(() => game.Mind.Model?.Notice == mark);
            game.Mind.Throttle(mark);
            game.Until(() => Received("throttle").Any(message => (string)message["level"] == mark));
        }

        public JObject[] Received(string type) => received.Where(message => (string)message["type"] == type).ToArray();

        public void DropConnection() => client.Close();

        public void Dispose()
        {
            game.Mind.Disconnect();
            client?.Close();
            listener.Stop();
        }

        private async Task Listen(WebSocket from)
        {
            var (buffer, length) = (new byte[1 << 20], 0);
            while (true)
            {
                var part = await from.ReceiveAsync(new ArraySegment<byte>(buffer, length, buffer.Length - length), default);
                length += part.Count;
                if (!part.EndOfMessage) continue;
                received.Enqueue(JObject.Parse(Encoding.UTF8.GetString(buffer, 0, length)));
                length = 0;
            }
        }
    }
}
