using System;
using System.Diagnostics.Tracing;
using System.Threading;

[EventSource(Name = "Test-Eager")]
sealed class Source : EventSource
{
    public static readonly Source Log = new Source();
    public static readonly EventSource Other = new EventSource("Test-Other");
    EventCounter counter;
    Source() { counter = new EventCounter("c", this); }

    public static class Keywords
    {
        public const EventKeywords Orders = (EventKeywords)1;
    }

    [Event(1, Keywords = Keywords.Orders)]
    public void Order(int N, string Item) => WriteEvent(1, N, Item);
    [Event(2)]
    public void Many(int N, bool b, double d, Guid g, DateTime t, byte[] x) => WriteEvent(2, N, b, d, g, t, x);
}

static class Eager
{
    static void Use() { Source.Log.Order(1, $"tea{Environment.TickCount}"); Source.Log.Many(1, true, 1, Guid.Empty, DateTime.UtcNow, new byte[1]); Source.Log.Write("X", new {A = 1}); System.Threading.Tasks.Task.Run(() => 1).Wait(); }

    static void Main(string[] args)
    {
        int delay = int.Parse(args[0]);
        Console.WriteLine("ready");
        Thread.Sleep(delay);
        Use();
        Console.ReadLine();
        Use();
    }
}
