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
	var given, want []string
	for _, c := range [][2]string{
		{"a.log", "a.log"}, {"A.LOG", "A-2.LOG"}, {"a.log", "a-3.log"}, {".env", ".env"}, {".env", ".env-2"}, {"..", "file"}, {"", "file-2"},
		{"a\\b/c\x1b\xff", "a_b_c__"}, {long + ".txt", long[:250] + ".txt"}, {long + ".txt", long[:248] + "-2.txt"},
		{"out.log", "out.log"}, {"out.log", "out-3.log"}, {"out-2.log", "out-2.log"}, {`x\y`, "x_y-2"}, {"x_y", "x_y"},
		{"a.tar.gz", "a.tar.gz"}, {"a.tar.gz", "a-2.tar.gz"}, {"b.c.LOG.ZST", "b.c.LOG.ZST"}, {"b.c.LOG.ZST", "b.c-2.LOG.ZST"},
		{"v1.2.gz", "v1.2.gz"}, {"v1.2.gz", "v1.2-2.gz"}, {".tar.gz", ".tar.gz"}, {".tar.gz", ".tar-2.gz"},
	} {
		given, want = append(given, c[0]), append(want, c[1])
	}
	names := FreeFileNames(given)
	for i, got := range names {
		if err := CheckFileName(got); got != want[i] || err != nil {
			t.Errorf("%q became %q, and not %q: %v", given[i], got, want[i], err)
		}
	}
	if told := TellRenamed(given, given, names); !strings.HasPrefix(told, `"A.LOG" is attached as "A-2.LOG", `) ||
		!strings.HasSuffix(told, "and 4 more are renamed") {
		t.Errorf("it tells %s", told)
	}
}

func TestAFileCanChooseNoPathAndCollideWithNoOther(t *testing.T) {
	sum := strings.Repeat("0", 64)
	check := func(f File) Code { return CodeOf(CheckFiles([]File{{Name: "café.log", SHA256: sum}, f})) }
	for name, want := range map[string]Code{
		"other.log": "", "": Invalid, ".": Invalid, "..": Invalid, "a/b": Invalid, `a\b`: Invalid, "a\nb": Invalid, "a\xff": Invalid,
		"café.log": Invalid, "CAFÉ.LOG": Invalid, "cafe\u0301.log": Invalid, strings.Repeat("x", MaxFileName+1): Limit,
	} {
		if got := check(File{Name: name, SHA256: sum}); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
	// A file is stored under its digest, so that could choose a path too.
	for _, f := range []File{{Name: "a", SHA256: "../" + sum[3:]}, {Name: "a", SHA256: sum[1:]}, {Name: "a", Size: -1, SHA256: sum}} {
		if got := check(f); got != Invalid {
			t.Errorf("%+v: got %q", f, got)
		}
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
