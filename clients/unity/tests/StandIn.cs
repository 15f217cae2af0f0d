using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using Newtonsoft.Json.Linq;

namespace Tickmind.Tests
{
    /// <summary>The far side of tests/clients/stand_in.c, for the host whose options have certain words.</summary>
    internal sealed class StandIn
    {
        private readonly string words;

        public StandIn(string words) => this.words = words;

        public bool IsOpen => stand_in_find(words) != IntPtr.Zero;

        public void Say(string message)
        {
            Check.That(IsOpen);
            stand_in_say(stand_in_find(words), message);
        }

        public IEnumerable<JObject> TakeHeard()
        {
            while (IsOpen && Marshal.PtrToStringUTF8(stand_in_heard(stand_in_find(words))) is { } text) yield return JObject.Parse(text);
        }

        [DllImport("tickmind")]
        private static extern IntPtr stand_in_find([MarshalAs(UnmanagedType.LPUTF8Str)] string words);

        [DllImport("tickmind")]
        private static extern void stand_in_say(IntPtr host, [MarshalAs(UnmanagedType.LPUTF8Str)] string message);

        [DllImport("tickmind")]
        private static extern IntPtr stand_in_heard(IntPtr host);
    }
}
