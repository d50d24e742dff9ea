// Writes small events from a few threads, each through a few dozen call paths.
using System;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

[EventSource(Name = "Bench")]
sealed class Source : EventSource
{
    public static readonly Source Log = new Source();

    [Event(1)]
    public unsafe void Sample(int id, long amount, string item)
    {
        fixed (char* text = item)
        {
            EventData* data = stackalloc EventData[3];
            data[0] = new EventData { DataPointer = (IntPtr)(&id), Size = 4 };
            data[1] = new EventData { DataPointer = (IntPtr)(&amount), Size = 8 };
            data[2] = new EventData { DataPointer = (IntPtr)text, Size = 2 * item.Length + 2 };
            WriteEventCore(1, 3, data);
        }
    }
}

static class Flood
{
    static readonly string[] items = { "green tea", "espresso", "lemonade", "hot cocoa" };

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Descend(int i, int path)
    {
        if (path < 4)
        {
            Source.Log.Sample(i, i % 1000, items[path]);
            return 0;
        }
        return path % 2 == 0 ? Descend(i, path / 2) + 1 : Descend(i, path / 2) + 2;
    }

    static void Main(string[] args)
    {
        const int threadCount = 2;
        int each = int.Parse(args[0]) / threadCount;
        var threads = Enumerable.Range(0, threadCount).Select(_ => new Thread(() =>
        {
            for (int i = 0; i < each; i++) Descend(i, i % 29);
        })).ToList();
        threads.ForEach(t => t.Start());
        threads.ForEach(t => t.Join());
    }
}
