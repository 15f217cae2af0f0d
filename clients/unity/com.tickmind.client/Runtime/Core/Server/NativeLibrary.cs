// Some platforms link every import when the game is built, so a game without the library must declare none there.
#if UNITY_IOS && !UNITY_EDITOR && TICKMIND_IOS
#define LINKED_IN
#elif UNITY_EDITOR || UNITY_STANDALONE || UNITY_ANDROID || !UNITY_2021_3_OR_NEWER
#define LOADED
#endif

using System;
using System.Runtime.InteropServices;

namespace Tickmind
{
    /// <summary>The four functions of tickmind.h. Texts go as UTF-8 bytes, which every runtime passes alike.</summary>
    internal static class NativeLibrary
    {
#if LINKED_IN || LOADED
#if LINKED_IN
        private const string Name = "__Internal";
#else
        private const string Name = "tickmind";
#endif

        [DllImport(Name, EntryPoint = "tickmind_open", ExactSpelling = true, CallingConvention = CallingConvention.Cdecl)]
        public static extern IntPtr Open(byte[] options);

        [DllImport(Name, EntryPoint = "tickmind_send", ExactSpelling = true, CallingConvention = CallingConvention.Cdecl)]
        public static extern void Send(IntPtr handle, byte[] message);

        /// <summary>Not a string, which the marshaller would free.</summary>
        [DllImport(Name, EntryPoint = "tickmind_poll", ExactSpelling = true, CallingConvention = CallingConvention.Cdecl)]
        public static extern IntPtr Poll(IntPtr handle);

        [DllImport(Name, EntryPoint = "tickmind_close", ExactSpelling = true, CallingConvention = CallingConvention.Cdecl)]
        public static extern void Close(IntPtr handle);
#else
        public static IntPtr Open(byte[] options) =>
            throw new DllNotFoundException("this platform has none; on iOS, link it and define TICKMIND_IOS");

        public static void Send(IntPtr handle, byte[] message) { }

        public static IntPtr Poll(IntPtr handle) => IntPtr.Zero;

        public static void Close(IntPtr handle) { }
#endif
    }
}
