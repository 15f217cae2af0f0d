using System;
using System.Collections.Generic;
using Newtonsoft.Json.Linq;

namespace Tickmind
{
    /// <summary>What a host hands to the game's thread.</summary>
    internal abstract class Incoming
    {
        /// <summary>The work of taking it in, in rows of a table.</summary>
        public virtual int Cost => 4;

        /// <summary>The same for its parsing, where the game's thread had to do that.</summary>
        public int ParsingCost;
    }

    /// <summary>The host has said hello. With no sender, the connection is lost.</summary>
    internal sealed class ConnectionChange : Incoming
    {
        public ISender Sender;
    }

    /// <summary>The host could not be started or reached, or was lost.</summary>
    internal sealed class Failure : Incoming
    {
        public string Cause;
    }

    internal sealed class BadMessage : Incoming
    {
        public string Line;
    }

    /// <summary>A message that is small enough to be read on the game's thread.</summary>
    internal sealed class Message : Incoming
    {
        public string Type;
        public JObject Fields;
    }

    /// <summary>A policy, rows for its table, its rules, or else its student. All are checked against the definition.</summary>
    internal sealed class Push : Incoming
    {
        public string Decision;
        public Definition Definition;
        public Policy Policy;
        public Dictionary<long, Row> Rows;
        public Student Student;
        public bool IsAboutRules;

        /// <summary>Null where the policy's own are to hold again.</summary>
        public Rules Rules;

        public override int Cost => Policy != null ? 256 : base.Cost + (Rows?.Count ?? 0);
    }

    /// <summary>Reads one connection's messages, so that the game's thread has only to put them in place.</summary>
    internal sealed class Decoder
    {
        private const int Protocol = 1, MaxDefinitions = 1024;
        private readonly Dictionary<string, Definition> definitions = new();

        public static void CheckHello(string text)
        {
            var hello = Json.Parse(text);
            if (hello["type"].TextOrNull() != "hello") throw hello.Mismatch("its first message", "hello");
            if (hello["protocol"].Number("its protocol") != Protocol) throw hello["protocol"].Mismatch("its protocol", $"{Protocol}");
        }

        public Incoming Read(string text)
        {
            try
            {
                var fields = Json.Parse(text);
                var type = fields["type"].Text("its type");
                return type is "policy" or "cells" or "student" or "rules"
                    ? ReadPush(type, fields)
                    : new Message { Type = type, Fields = fields };
            }
            catch (FormatException error)
            {
                return new BadMessage { Line = $"a message from the host was dropped: {error.Message}" };
            }
        }

        private Incoming ReadPush(string type, JObject fields)
        {
            var push = new Push { Decision = fields["decision"].Text("its decision"), IsAboutRules = type == "rules" };
            if (type == "policy")
            {
                definitions.Remove(push.Decision); // if this one is unreadable, its rows must not pass for the last one's
                if (definitions.Count == MaxDefinitions) throw new FormatException("there are too many decisions");
                push.Policy = new Policy(fields["policy"].Object("its policy"));
                definitions[push.Decision] = push.Policy.Definition;
            }
            if (!definitions.TryGetValue(push.Decision, out push.Definition))
                throw new FormatException($"no policy came for \"{push.Decision}\"");
            if (type == "cells") push.Rows = Row.ReadTable(fields["table"], push.Definition);
            if (type == "student") push.Student = Student.Read(fields, push.Definition);
            if (type == "rules" && !fields["rules"].IsNull()) push.Rules = new Rules(fields["rules"], push.Definition);
            return push;
        }
    }
}
