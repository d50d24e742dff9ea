package main

import (
	"context"
	"math"
	"net/netip"
	"time"

	"github.com/etw/etw"
	"github.com/etw/etw/provider"
)

//go:generate etw manifest compile --lang go everything.man

func main() {
	WriteNothing() // too early
	RegisterTestEverything()
	when := time.Date(2026, 1, 5, 9, 30, 0, 123456700, time.UTC)
	WriteNumbers(Numbers{-128, 255, -32768, 65535, -math.MaxInt32, math.MaxUint32, -math.MaxInt64, math.MaxUint64, 1.5, -2.25, true, TestEverythingGUID})
	WriteMeanings(Meanings{
		Address: 0x7f0012345678, X32: 0xabc, X64: 0xdef00000000, Small: true, Result: -0x7ff8fffb,
		Port: 443, V4: netip.MustParseAddr("10.0.0.1"), V6: netip.MustParseAddr("fd00::1"), Peer: netip.MustParseAddrPort("10.0.0.2:80"),
		File: when, System: when, User: "S-1-5-18", Leaf: LeafBlack, Extras: ExtraMilk | ExtraLemon,
	})
	WriteTextsContext(provider.WithActivityID(context.Background(), etw.GUID{1}), Texts{Narrow: "a kettle of thé", Wide: "thé 🍵", MemoryUsedMB: 12})
	WriteLengths(Lengths{
		Padded: "pot", Cut: "ab🍵", Name: "🍵!", Data: []byte{1, 0, 255}, Magic: []byte{0xca, 0xfe},
		CountedNarrow: "cup", CountedWide: "mug", CountedData: []byte{7, 8},
	})
	WriteLists(Lists{
		Three: [3]int16{1, -2, 3}, Sizes: []uint64{10, 20}, Flags: []bool{false, true}, Words: []string{"one", "two"},
		Points: []ListsPoints{{1, 2}, {3, 4}}, Tins: [2]ListsTins{{Label: "red", Marks: []uint8{9}}}, Last: ListsLast{42},
	})
	if NothingEnabled() {
		WriteNothing()
	}
	UnregisterTestEverything()
	WriteNothing() // too late
}
