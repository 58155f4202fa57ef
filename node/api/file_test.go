package api

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestANameIsMendedAndNumbered(t *testing.T) {
	long := strings.Repeat("é", MaxFileName)
	var taken []File
	for _, c := range [][2]string{
		{"a.log", "a.log"}, {"A.LOG", "A-2.LOG"}, {"a.log", "a-3.log"}, {".env", ".env"}, {".env", ".env-2"}, {"..", "file"}, {"", "file-2"},
		{"a\\b/c\x1b\xff", "a_b_c__"}, {long + ".txt", long[:250] + ".txt"}, {long + ".txt", long[:248] + "-2.txt"},
	} {
		got := FreeFileName(c[0], taken)
		if err := CheckFileName(got); got != c[1] || err != nil {
			t.Errorf("%q became %q, and not %q: %v", c[0], got, c[1], err)
		}
		taken = append(taken, File{Name: got})
	}
}

func TestOnlyTheFileItselfIsReadToItsEnd(t *testing.T) {
	f := File{Name: "a", Size: 4, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("good")))}
	for content, want := range map[string]Code{"good": "", "goof": Corrupt, "goo": Corrupt, "goods": Corrupt, "": Corrupt} {
		got, err := io.ReadAll(f.Checked(iotest.OneByteReader(strings.NewReader(content))))
		if CodeOf(err) != want || len(got) == 4 && string(got) != "good" {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}
