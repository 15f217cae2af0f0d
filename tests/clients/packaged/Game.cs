// The game of test_packaged_games.py, which describes its launches and what it prints. FakeUnity.cs stands in for Unity.

using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Threading;
using Newtonsoft.Json;
using Tickmind;
using UnityEngine;

internal static class Game
{
    private const int FrameMs = 33;
    private const string Order = "Two ropes, please.";

    private static readonly State Seen = new State().Set("distance", 9).Set("stranger", true).Set("light", "dusk");
    private static readonly MindHost Host = new() { gameObject = new GameObject() };
    private static string launch;

    private static Mind Mind => MindHost.Mind;
    private static string Save => Path.Combine(Application.persistentDataPath, "mara.json");

    private static void Main(string[] arguments)
    {
        (Application.streamingAssetsPath, launch) = (arguments[0], arguments[1]);
        (Application.persistentDataPath, Time.deltaTime) = (Directory.GetCurrentDirectory(), FrameMs / 1000f);
        Send("ForgetLastPlay");
        Mind.Logged += Console.WriteLine;
        Send("OnEnable");
        Tell("before", Mind.Explain("guard", Seen).Answer.Source);
        Until(() => Mind.IsConnected);
        if (launch != "quit-loading")
        {
            Until(() => (Mind.Model?.Status ?? "loading") != "loading");
            Tell("status", Mind.Model.Status);
            Guard();
            Shop();
        }
        Application.Quit();
    }

    private static void Guard()
    {
        if (launch == "first")
        {
            var ticket = Mind.Ask("guard", Seen, 600, Host);
            Until(() => ticket.Status != TicketStatus.Pending);
            Tell("ticket", ticket.Answer.Source);
            Tell("action", ticket.Answer.Action);
        }
        else if (launch == "second")
        {
            Until(() => Mind.Explain("guard", Seen).Answer.Source == Source.Cache);
            Tell("action", MindHost.Decide("guard", Seen).Action);
        }
    }

    private static void Shop()
    {
        var options = new TalkOptions { LoreFiles = new[] { "elmsford.md" }, Lines = new[] { "Not now." } };
        if (launch == "second") options.Memory = File.ReadAllText(Save);
        var mara = Mind.Talk("You are Mara, a gruff but fair shopkeeper.", options);
        mara.TokenEmitted += text => Tell("token", text);
        if (launch == "quit-speaking")
        {
            var story = mara.Say("Tell me a long story.", new SayOptions { MaxTokens = 200, Seed = 1 });
            Until(() => story.Text != "");
            return;
        }
        var sell = new TalkAction("sell", "sell goods to the player", Sell)
            .Choice("item", "potion", "rope").Range("count", 1, 20).Example(Order, ("item", "rope"), ("count", 2));
        if (launch == "second") Say(mara, "Who keeps the key of the crypt?");
        else Say(mara, Order, sell);
        File.WriteAllText(Save, mara.Memory);
        Tell("saved", mara.Memory);
    }

    private static void Say(Conversation mara, string line, params TalkAction[] actions)
    {
        var reply = mara.Say(line, new SayOptions { TalkActions = actions, MaxTokens = 16, Seed = 1, Within = 600 });
        Until(() => reply.Status is ReplyStatus.Done or ReplyStatus.Cancelled);
        Tell("speaker", reply.Source);
        Tell("said", reply.Text);
        foreach (var source in reply.Sources) Tell("lore", source);
        if (reply.Action != null) Tell("result", reply.Result);
    }

    private static string Sell(IReadOnlyDictionary<string, object> arguments)
    {
        var result = $"You sold {(int)arguments["count"]} {(string)arguments["item"]}.";
        Tell("ran", result);
        return result;
    }

    private static void Until(Func<bool> holds)
    {
        while (!holds())
        {
            Thread.Sleep(FrameMs);
            Send("Update");
        }
    }

    /// <summary>As Unity calls a component's private methods.</summary>
    private static void Send(string message) =>
        typeof(MindHost).GetMethod(message, BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static).Invoke(Host, null);

    private static void Tell(string key, Source source) => Tell(key, source.ToString().ToLowerInvariant());

    private static void Tell(string key, string text) =>
        Console.WriteLine($"[\"{key}\", {JsonConvert.ToString(text, '"', StringEscapeHandling.EscapeNonAscii)}]");
}
