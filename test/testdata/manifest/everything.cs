using System;
using System.Diagnostics.Tracing;
using Log = Generated.everything.TestEverythingEventSource;

// The runtime checks a class when it is made and when it is enabled, and never throws.
class Checker : EventListener
{
    protected override void OnEventWritten(EventWrittenEventArgs e)
    {
        if (e.EventId == 0)
            Console.WriteLine(e.Message);
    }

    static void Main()
    {
        var when = new DateTime(2026, 1, 5, 9, 30, 0, DateTimeKind.Utc).AddTicks(1234567);
        Log.Log.Numbers(-128, 255, -32768, 65535, -int.MaxValue, uint.MaxValue, -long.MaxValue, ulong.MaxValue, 1.5f, -2.25, true, Log.Log.Guid);
        Log.Log.Meanings(1, 2, 3, true, 4, 443, 5, new byte[] { 0xfd }, 0, null, when, when, "S-1-5-18", Log.Leaf.LeafBlack, Log.Extras.ExtraMilk);
        Log.Log.Texts("a kettle of thé", "thé 🍵", 12);
        Log.Log.Lengths("pot", "ab", 3, "🍵!", 3, new byte[] { 1, 0, 255 }, new byte[] { 0xca, 0xfe }, "cup", "mug", new byte[] { 7, 8 });
        Log.Log.Lists(new short[] { 1, -2, 3 }, 1, new ulong[] { 10 }, new[] { true }, new[] { "one" }, new[] { (1, 2) }, null, 42);
        if (Log.Log.NothingEnabled())
            Log.Log.Nothing();

        using var checker = new Checker();
        foreach (var type in typeof(Checker).Assembly.GetTypes())
        {
            const string runtimes = "e13c0d23-ccbc-4e12-931b-d9cc2eee27e4"; // no other class may have it
            if (type.IsSubclassOf(typeof(EventSource)) && EventSource.GetGuid(type).ToString() != runtimes)
            {
                var source = (EventSource)type.GetField("Log")!.GetValue(null)!;
                checker.EnableEvents(source, EventLevel.LogAlways, EventKeywords.All);
                if (source.ConstructionException != null || !source.IsEnabled())
                    Console.WriteLine($"{type}: {source.ConstructionException?.Message}");
                source.Dispose();
            }
        }
    }
}
