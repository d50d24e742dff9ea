package etw_test

import (
	"strings"
	"testing"

	"github.com/etw/etw"
)

func TestProviderGUIDMatchesWindows(t *testing.T) {
	for name, want := range map[string]string{
		"Moby":                            "6996f090-c5de-5082-a81e-5841acc3a635",
		"containerd":                      "2acb92c0-eb9b-571a-69cf-8f3410f383ad",
		"Microsoft.Virtualization.RunHCS": "0b52781f-b24d-5685-ddf6-69830ed40ec3",
	} {
		if got := etw.ProviderGUID(name).String(); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestParseGUID(t *testing.T) {
	const text = "68fdd900-4a3e-11d1-84f4-0000f80464e3"
	want := etw.GUID{0x00, 0xd9, 0xfd, 0x68, 0x3e, 0x4a, 0xd1, 0x11, 0x84, 0xf4, 0, 0, 0xf8, 0x04, 0x64, 0xe3}
	for _, form := range []string{text, "{" + strings.ToUpper(text) + "}"} {
		if got, err := etw.ParseGUID(form); err != nil || got != want {
			t.Errorf("%s: got %v, %v", form, got, err)
		}
	}
	for _, bad := range []string{"", "{" + text, text[:35] + "g", strings.ReplaceAll(text, "-", "0")} {
		if _, err := etw.ParseGUID(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
