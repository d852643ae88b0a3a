package interp

import "testing"

func TestMemoryLimitUnits(t *testing.T) {
	for value, want := range map[string]int64{"256MB": 256 << 20, "1.5 GiB": 3 << 29, "64k": 64 << 10, "5000": 5000, "900B": 900} {
		s := New(Options{})
		if err := s.Set("memory_limit", value); err != nil || s.settings.memoryLimit != want {
			t.Errorf("%s is %d bytes, error %v; want %d", value, s.settings.memoryLimit, err, want)
		}
	}
}
