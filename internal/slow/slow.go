// Package slow keeps go test -short to seconds.
package slow

import "testing"

// Skip leaves out, under -short, a test that proves nothing at a smaller size.
func Skip(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

// Cases returns how many of n random cases to run: under -short, a twentieth.
func Cases[N int | uint64](n N) N {
	if testing.Short() {
		return (n + 19) / 20
	}
	return n
}
