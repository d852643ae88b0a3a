//go:build !purego

package hash

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

// Where AVX-512 takes the widest stripes, every test also runs as it would without.
func init() {
	if !useAVX512 {
		return
	}
	murmur3Paths["Murmur3 without AVX-512"] = func(h []uint32, cols []arrow.Array) error {
		useAVX512 = false
		defer func() { useAVX512 = true }()
		return Murmur3(h, cols...)
	}
	xxh64Paths["XXH64 without AVX-512"] = func(h []uint64, cols []arrow.Array) error {
		useAVX512 = false
		defer func() { useAVX512 = true }()
		return avx2XXH64.fold(h, cols)
	}
}

// A generator that runs out of AVX2's 16 registers takes AVX-512's without a word, and only some processors would fault.
func TestOnlyWideStripesNeedAVX512(t *testing.T) {
	var source []byte
	for _, name := range []string{"avx2_gen_amd64.s", "xxh64_gen_amd64.s"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		source = append(source, text...)
	}
	needsAVX512 := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|Z\d+|K[0-7])\b|VPROL|VMOVDQ[AU]32|VP(AND|OR|XOR)D|VPMULLQ`)
	label := regexp.MustCompile(`^(lanes|after)\dx16:`)
	wide, found := false, 0
	for line := range strings.Lines(string(source)) {
		if m := label.FindStringSubmatch(line); m != nil {
			wide = m[1] == "lanes"
		}
		if strings.HasPrefix(line, "TEXT") {
			wide = strings.Contains(line, "AVX512")
		}
		if needsAVX512.MatchString(line) {
			if found++; !wide {
				t.Errorf("outside the check for AVX-512: %s", line)
			}
		}
	}
	if found == 0 {
		t.Error("no AVX-512 instruction was recognized")
	}
}
