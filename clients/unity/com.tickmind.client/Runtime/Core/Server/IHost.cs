namespace Tickmind
{
    /// <summary>A server or the native library, as the game's thread sees it. No member waits for the model.</summary>
    internal interface IHost
    {
        bool TryTake(out Incoming incoming);

        /// <summary>Counts a frame's real seconds. True if the host has just been killed, since it hangs.</summary>
        bool KillIfHung(double frameS);

        void Stop();
    }

    /// <summary>Where the messages of one connection go.</summary>
    internal interface ISender
    {
        bool TrySend(string message);

        /// <summary>The host has fallen silent.</summary>
        void Abandon(string cause);
    }
}
