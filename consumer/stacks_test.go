package consumer_test

import (
	"fmt"
	"testing"

	"github.com/etw/etw"
	"github.com/etw/etw/consumer"
)

const (
	inKernel = 0xfffff80000000000
	second   = 10_000_000
)

func perfInfo(stamp u64, group, opcode u8, payload ...any) []byte {
	return sized(4, u16(2), "\x11\xc0..", opcode, group, stamp, pack(payload...))
}

func sample(stamp u64, thread u32) []byte {
	return perfInfo(stamp, 0x0f, 46, u64(0), thread, u32(1))
}

func stackPart(stamp u64, opcode u8, owner u64, thread u32, words ...u64) []byte {
	return perfInfo(stamp, 0x18, opcode, owner, u32(7), thread, words)
}

func image(stamp u64, opcode u8, pid u32, base u64, name string) []byte {
	return perfInfo(stamp, 0x14, opcode, base, u64(0x1000), pid, zeros(36), wide(name))
}

func runtimeEvent(stamp u64, id u16, payload ...any) []byte {
	record := eventRecord(stamp, id, 0, payload...)
	clr, _ := etw.ParseGUID("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4")
	copy(record[24:], clr[:])
	return record
}

func stacksOf(t *testing.T, buffers ...[]byte) (stacks []string) {
	all, _ := readWith(t, consumer.Options{}, file(usual, buffers...))
	for _, e := range all {
		if frames := e.Stack(); len(frames) > 0 {
			text := fmt.Sprint(e.Time.Nanosecond()/100, ":")
			for _, f := range frames {
				text += fmt.Sprintf(" %s!%s@%x", f.Module, f.Function, f.Address&0xffff)
			}
			stacks = append(stacks, text)
		}
	}
	return stacks
}

func TestKernelStacksFindTheirEvents(t *testing.T) {
	got := stacksOf(t,
		buffer(0, image(1, 10, 7, 0x1000, `\Device\first.dll`), sample(10, 8), stackPart(11, 32, 10, 8, inKernel+1), sample(20, 8), stackPart(21, 38, 20, 8, 77)),
		buffer(1, sample(10, 9), stackPart(12, 32, 10, 9, 0x1002), sample(15, 9)),
		buffer(0, perfInfo(30, 0x18, 35, u64(77), u64(0x1003)), image(35, 10, 7, 0x1000, `\Device\second.dll`), sample(40, 8), stackPart(41, 38, 40, 8, 77)),
		// A thread's own part waits until it leaves the kernel, and the lists come last.
		buffer(0, stackPart(5*second, 32, 10, 8, 0x1004), perfInfo(6*second, 0x18, 36, u64(77), u64(0x1005)), image(6*second, 4, 0, inKernel, `\nt.exe`)))
	want := "[10: nt.exe!@1 first.dll!@1004 10: first.dll!@1002 20: first.dll!@1003 40: second.dll!@1005]"
	if fmt.Sprint(got) != want {
		t.Errorf("\ngot  %v\nwant %v", got, want)
	}
}

func TestStacksThatShareATickOrComeInHalves(t *testing.T) {
	half := func(stamp u64, address u64) []byte {
		return eventRecord(stamp, 1, 1, item(6, 0, pack(u64(99), address)))
	}
	got := stacksOf(t,
		buffer(0, sample(10, 0), stackPart(11, 32, 10, 0, inKernel+1), half(20, inKernel+3), half(30, 4)),
		buffer(1, sample(10, 0), stackPart(11, 32, 10, 0, inKernel+2)),
		buffer(0, image(40, 10, 7, 0x1000, "a"), image(41, 10, 7, 0x1000, "b"), image(42, 10, 7, 0x1000, "a"), sample(43, 8), stackPart(44, 32, 43, 8, 0x1005)))
	if want := "[10: !@1 10: !@2 20: !@3 !@4 30: !@4 43: a!@1005]"; fmt.Sprint(got) != want {
		t.Errorf("\ngot  %v\nwant %v", got, want)
	}
}

func TestRuntimeStacksAreNamedFromMethods(t *testing.T) {
	got := stacksOf(t, buffer(0,
		runtimeEvent(1, 80), runtimeEvent(2, 80), runtimeEvent(3, 82, zeros(4), u32(3), []u64{0x2001, 0x2011, 0x2002}),
		eventRecord(4, 1, 1, item(6, 0, pack(u64(0), u64(0x2003)))),
		runtimeEvent(5, 143, u64(1), u64(55), u64(0x2000), u32(16), u32(0), u32(0), wide("Shop.Cart"), wide("Add"), wide("void ()")),
		runtimeEvent(6, 152, u64(55), u64(0), u32(0), u32(0), wide(`C:\shop.dll`), wide(""))))
	want := "[2: shop.dll!Shop.Cart.Add@2001 !@2011 shop.dll!Shop.Cart.Add@2002 4: shop.dll!Shop.Cart.Add@2003]"
	if fmt.Sprint(got) != want {
		t.Errorf("\ngot  %v\nwant %v", got, want)
	}
}

func TestStacksOfATraceTooLargeToKeepThemAll(t *testing.T) {
	const samples = 40000
	var buffers [][]byte
	for stamp := u64(0); stamp < samples*1000; stamp += 10000 {
		var records [][]byte
		for at := stamp + 1; at < stamp+10000; at += 1000 {
			records = append(records, sample(at, 8), stackPart(at+500, 32, at, 8, at%997))
		}
		buffers = append(buffers, buffer(0, records...))
	}
	all, _ := readWith(t, consumer.Options{}, file(usual, buffers...))
	for i := range samples {
		if stack := all[2*i].Stack(); len(stack) != 1 || stack[0].Address != u64(1000*i+1)%997 {
			t.Fatalf("sample %d has %v", i, stack)
		}
	}
}

func TestADriverIsInEveryProcess(t *testing.T) {
	got := stacksOf(t, buffer(0, image(1, 10, 4, inKernel, `\late.sys`), sample(10, 8), stackPart(11, 32, 10, 8, inKernel+1)))
	if fmt.Sprint(got) != "[10: late.sys!@1]" {
		t.Error(got)
	}
}
