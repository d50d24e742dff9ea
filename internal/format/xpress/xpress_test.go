package xpress

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"
)

// The examples of MS-XCA, section 3.1.
var specified = map[string]string{
	"abcdefghijklmnopqrstuvwxyz": "3f000000" + hex.EncodeToString([]byte("abcdefghijklmnopqrstuvwxyz")),
	strings.Repeat("abc", 100):   "ffffff1f61626317000fff2601",
}

func compress(e *Encoder, dst, src []byte) []byte {
	e.Begin(dst, src)
	e.Search(0, len(src), 1)
	return e.Finish()
}

func TestSpecifiedExamples(t *testing.T) {
	for plain, packedHex := range specified {
		packed, _ := hex.DecodeString(packedHex)
		got := make([]byte, len(plain))
		if n := Expand(got, packed); string(got[:n]) != plain {
			t.Errorf("%s expands to %q", packedHex, got[:n])
		}
	}
	const alphabet = "abcdefghijklmnopqrstuvwxyz"
	if got := hex.EncodeToString(compress(new(Encoder), nil, []byte(alphabet))); got != specified[alphabet] {
		t.Errorf("the alphabet compresses to %s", got)
	}
}

// repetitive mixes noise with repeats of every class of length.
func repetitive(random *rand.Rand) []byte {
	data := []byte{0}
	for range random.IntN(60) {
		for range random.IntN(40) {
			data = append(data, byte(random.Uint32()))
		}
		distance := 1 + random.IntN(min(len(data), 1<<random.IntN(15)))
		for range random.IntN(1 << random.IntN(18)) {
			data = append(data, data[len(data)-distance])
		}
	}
	return data[1:]
}

func TestRoundTripAndCuts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var encoder Encoder
	for round := range 150 {
		plain := repetitive(random)
		packed := compress(&encoder, []byte("kept"), plain)[4:]
		got := make([]byte, len(plain))
		if n := Expand(got, packed); !bytes.Equal(got[:n], plain) {
			t.Fatalf("round %d: %d of %d bytes came back", round, n, len(plain))
		}
		if n := Expand(got, packed[:random.IntN(len(packed))]); !bytes.HasPrefix(plain, got[:n]) {
			t.Fatalf("round %d: a cut stream gave bytes that were not written", round)
		}
		if want := plain[:len(plain)/3]; Expand(got[:len(want)], packed) != len(want) || !bytes.HasPrefix(got, want) {
			t.Fatalf("round %d: the start alone did not come back", round)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add([]byte("\xff\xff\xff\x1fabc\x17\x00\x0f\xff\x26\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		plain := make([]byte, 4096)
		plain = append(plain[:Expand(plain, data)], data...)
		got := make([]byte, len(plain))
		if n := Expand(got, compress(new(Encoder), nil, plain)); !bytes.Equal(got[:n], plain) {
			t.Error("the data changed")
		}
	})
}
