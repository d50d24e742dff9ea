// Constructs its EventSources the given milliseconds after it says that it is ready.
using System;
using System.Diagnostics.Tracing;
using System.Threading;

[EventSource(Name = "Managed-Eager")]
sealed class Source : EventSource
{
    public static readonly Source Log = new Source();
    public static readonly EventSource Other = new EventSource("Managed-Other");
    readonly EventCounter counter;

    Source() => counter = new EventCounter("orders", this);

    public static class Keywords
    {
        public const EventKeywords Orders = (EventKeywords)1;
    }

    [Event(1, Keywords = Keywords.Orders)]
    public void Order(int N, string Item) => WriteEvent(1, N, Item);
}

static class Eager
{
    static void Use() => Source.Log.Order(1, $"tea {Environment.TickCount}");

    static void Main(string[] args)
    {
        int delay = int.Parse(args[0]);
        Console.WriteLine("ready");
        Thread.Sleep(delay);
        Use();
        Console.ReadLine();
    }
}
