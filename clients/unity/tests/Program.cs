using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Threading;
using Newtonsoft.Json.Linq;

namespace Tickmind.Tests
{
    /// <summary>Run by tests/clients/test_unity.py and benchmarks/unity.py, with a file of settings.</summary>
    internal static class Program
    {
        public static JObject Settings { get; private set; }

        private static void Main(string[] arguments)
        {
            Settings = JObject.Parse(File.ReadAllText(arguments[1]));
            if (arguments[0] == "benchmark") Benchmark.Run();
            else if (arguments[0] == "unloadable") NativeTests.PrintWhyTheLibraryIsUnavailable();
            else RunTests();
        }

        /// <summary>Side by side, since most of them wait for a server. A mind is for one thread, and each has its own.</summary>
        private static void RunTests()
        {
            var threads = typeof(Program).Assembly.GetTypes()
                .Where(type => type.Name.EndsWith("Tests"))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .Select(test => new Thread(() => Run(test)))
                .ToList();
            threads.ForEach(thread => thread.Start());
            threads.ForEach(thread => thread.Join());
        }

        private static void Run(MethodInfo test)
        {
            try
            {
                test.Invoke(null, null);
                Console.WriteLine($"{test.Name}: passed");
            }
            catch (TargetInvocationException error)
            {
                Console.WriteLine($"{test.Name}: {error.InnerException}");
            }
        }
    }
}
