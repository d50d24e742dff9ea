// A .NET program to look into. It does what each line of its input says, and answers
// with a line. Arguments are lines too, after which it ends.
using System;
using System.Collections.Generic;
using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Threading;

[EventSource(Name = "Test-Counters")]
sealed class Counters : EventSource
{
    public static readonly Counters Log = new Counters();
    readonly DiagnosticCounter answer, steps;
    int taken;

    Counters()
    {
        answer = new PollingCounter("answer", this, () => 42.5) { DisplayUnits = "things" };
        steps = new IncrementingPollingCounter("steps", this, () => 7 * Interlocked.Increment(ref taken));
    }
}

[EventSource(Name = "Test-Plain")]
sealed class Plain : EventSource
{
    public static readonly Plain Log = new Plain();

    [Event(1)]
    public void Tick(int N) => WriteEvent(1, N);

    [Event(2)]
    public void Mixed(bool A, bool B, string Text, DateTime At) => WriteEvent(2, A, B, Text, At);

    [Event(3)]
    public void Blob(byte[] Data) => WriteEvent(3, Data);

    public enum Shade : byte { Dark = 7 }

    [Event(4)]
    public void Small(Shade Shade, string Text) => WriteEvent(4, Shade, Text);

    [Event(5)]
    public void Promoted(short A, byte B) => WriteEvent(5, A, B);
}

[EventSource(Name = "Test-Described")]
sealed class Described : EventSource
{
    public static readonly Described Log = new Described();
    Described() : base(EventSourceSettings.EtwSelfDescribingEventFormat) { }

    [Event(1)]
    public void Mixed(bool A, bool B, string Text, DateTime At) => WriteEvent(1, A, B, Text, At);

    [Event(2)]
    public void Lists(int[] Numbers, bool[] Flags, int After) => WriteEvent(2, Numbers, Flags, After);
}

sealed class Planted { public byte[] Own = new byte[1000]; }
sealed class Keeper { public Planted[] All; }
sealed class Link { public Link Next; }
sealed class Attached { public long Filler; }
sealed class Dropped { }

static class Subject
{
    static readonly Meter meter = new Meter("Test.Meter");
    static readonly Counter<int> orders = meter.CreateCounter<int>("orders", "pieces");
    static readonly Histogram<double> sizes = meter.CreateHistogram<double>("sizes");
    static readonly ConditionalWeakTable<Keeper, Attached> attachments = new();
    static Keeper keeper;
    static Link chain;
    static WeakReference weak;

    static void Main(string[] args)
    {
        _ = (Counters.Log, Plain.Log, Described.Log);
        meter.CreateObservableGauge("depth", () => new Measurement<double>(17.25, new KeyValuePair<string, object>("route", "a,b=\"c\"")));
        meter.CreateObservableGauge("undefined", () => double.NaN);
        foreach (string line in args) Do(line.Split(' '));
        if (args.Length > 0) return;
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done")) Do(line.Split(' '));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Do(string[] words)
    {
        int count = words.Length > 1 ? int.Parse(words[1]) : 0;
        switch (words[0])
        {
            case "commas":
                var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
                (culture.NumberFormat.NumberDecimalSeparator, culture.NumberFormat.NumberGroupSeparator) = (",", ".");
                CultureInfo.DefaultThreadCurrentCulture = culture;
                break;
            case "order":
                for (int i = 0; i < count; i++) { orders.Add(1); sizes.Record(64); }
                break;
            case "plant":
                keeper = new Keeper { All = new Planted[count] };
                for (int i = 0; i < count; i++) keeper.All[i] = new Planted();
                attachments.Add(keeper, new Attached());
                weak = new WeakReference(new Dropped());
                break;
            case "chain":
                for (int i = 0; i < count; i++) chain = new Link { Next = chain };
                break;
            case "kinds":
                var at = new DateTime(2020, 1, 2, 3, 4, 5, DateTimeKind.Utc);
                Plain.Log.Mixed(true, false, "héllo 😀", at);
                Plain.Log.Blob(new byte[] { 1, 2, 3 });
                Plain.Log.Small(Plain.Shade.Dark, "after");
                Plain.Log.Promoted(-2, 3);
                Described.Log.Mixed(true, false, "héllo 😀", at);
                Described.Log.Lists(new[] { 1, -2 }, new[] { false, true, true }, 42);
                Described.Log.Write("Written", new { Flag = true, Place = new { X = 3, Y = -4 }, Price = 1.5m });
                break;
            case "tick":
                var threads = new List<Thread>();
                for (int t = 0; t < 3; t++) threads.Add(new Thread(() => Ticks(count)));
                threads.ForEach(t => t.Start());
                threads.ForEach(t => t.Join());
                break;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Ticks(int count)
    {
        for (int i = 0; i < count; i++) Plain.Log.Tick(i);
    }
}
