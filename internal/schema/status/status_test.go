package status

import (
	"regexp"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		name func(uint32) string
		code uint32
		want string
	}{
		{Win32, 0, "ERROR_SUCCESS"},
		{Win32, 1450, "ERROR_NO_SYSTEM_RESOURCES"},
		{Win32, 10054, "WSAECONNRESET"},
		{Win32, 65000, ""},
		{NTStatus, 0, "STATUS_SUCCESS"},
		{NTStatus, 0xc0000005, "STATUS_ACCESS_VIOLATION"},
		{NTStatus, 0xe0001234, ""},
		{HResult, 0, "S_OK"},
		{HResult, 0x80004005, "E_FAIL"},
		{HResult, 0x80131509, "COR_E_INVALIDOPERATION"},
		{HResult, 0x80070005, "ERROR_ACCESS_DENIED"},
		{HResult, 0xd0000022, "STATUS_ACCESS_DENIED"},
		{HResult, 0x8007fffe, ""},
		{NDISStatus, 0x4001000b, "NDIS_STATUS_MEDIA_CONNECT"},
		{NDISStatus, 0xc0000005, "STATUS_ACCESS_VIOLATION"},
		{NDISOID, 0x00010101, "OID_GEN_SUPPORTED_LIST"},
	} {
		if got := c.name(c.code); got != c.want {
			t.Errorf("%#x is %q, want %q", c.code, got, c.want)
		}
	}
}

func TestTablesAreWellFormed(t *testing.T) {
	entry := regexp.MustCompile(`^(0x[0-9a-f]{8}|0|[1-9]\d{0,4}) [A-Z]\w+$`)
	files, err := tables.ReadDir(".")
	if err != nil || len(files) == 0 {
		t.Fatalf("%d tables, %v", len(files), err)
	}
	for _, file := range files {
		text, _ := tables.ReadFile(file.Name())
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		for _, line := range lines {
			if !entry.MatchString(strings.TrimSpace(line)) {
				t.Errorf("%s: bad line %q", file.Name(), line)
			}
		}
		if codes := len(lazyTable(file.Name())()); codes != len(lines) {
			t.Errorf("%s: %d codes on %d lines", file.Name(), codes, len(lines))
		}
	}
}
