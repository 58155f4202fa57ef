package preview

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"dshnode/testnet/must"
)

func TestOnlyARasterOfBoundedSizeIsAnImage(t *testing.T) {
	var asPNG, asJPEG, asGIF bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 3, 2))
	must.OK(t, png.Encode(&asPNG, picture))
	must.OK(t, jpeg.Encode(&asJPEG, picture, nil))
	must.OK(t, gif.Encode(&asGIF, picture, nil))
	const webp = "RIFF\x00\x00\x00\x00WEBP"
	for head, want := range map[string]string{
		asPNG.String(): "image/png", asJPEG.String(): "image/jpeg", asGIF.String(): "image/gif",
		webp + "VP8 \x00\x00\x00\x00\x00\x00\x00\x9d\x01\x2a\x03\x00\x02\x00": "image/webp",
		webp + "VP8 \x00\x00\x00\x00\x00\x00\x00\x9d\x01\x2a\xff\x3f\xff\x3f": "",
		webp + "VP8L\x00\x00\x00\x00\x2f\x02\x40\x00\x00\x00\x00\x00\x00\x00": "image/webp",
		webp + "VP8L\x00\x00\x00\x00\x2f\xff\xff\xff\x0f\x00\x00\x00\x00\x00": "",
		webp + "VP8X\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x01\x00\x00": "image/webp",
		webp + "VP8X\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff": "",
		"GIF89a\xff\xff\xff\xff\x00\x00\x00":                                  "",
		asPNG.String()[:8] + "<script>alert(1)</script>":                      "",
		`<svg xmlns="http://www.w3.org/2000/svg"/>`:                           "",
		"": "",
	} {
		if got := Image([]byte(head), int64(len(head))); got != want {
			t.Errorf("%.40q is %q, want %q", head, got, want)
		}
	}
	if got := Image(asPNG.Bytes(), MaxImage+1); got != "" {
		t.Errorf("an image of too many bytes is %q", got)
	}
}

func TestAPatchIsBoundedAndInert(t *testing.T) {
	const start = "diff --git a/x b/x\n"
	lines := (maxPatch - len(start)) / len("+a\n")
	for _, c := range []struct {
		file, want    string
		expected, cut bool
	}{
		{file: "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b", want: "--- a\n+++ b\n@@ -1 +1 @@\n-a\n+b\n"},
		{file: "a log\n" + start},
		{
			file: start + `+++ "b/\346\227\245\\303\377 \342\200\256"` + "\n@@ -0,0 +1 @@\n" + `+++ "\303\251"`,
			want: start + `+++ "b/日\\303\377 \u202e"` + "\n@@ -0,0 +1 @@\n" + `+++ "\303\251"` + "\n",
		},
		{file: "a base\n" + start, expected: true, want: "a base\n" + start},
		{file: "no patch\n", expected: true},
		{file: start + "+\t\u202e\x1b\n", want: start + "+\t\\u202e\\x1b\n"},
		{file: start + "GIT binary patch\nliteral 1\nIcmZ\n\n" + start, want: start + "GIT binary patch\n" + start},
		{file: start + strings.Repeat("+a\n", lines+1), want: start + strings.Repeat("+a\n", lines), cut: true},
		{file: start + strings.Repeat("+", 2*maxPatchLine), want: start + strings.Repeat("+", maxPatchLine-len("…")) + "…\n", cut: true},
	} {
		if got, cut := Patch([]byte(c.file), int64(len(c.file)), c.expected); got != c.want || cut != c.cut {
			t.Errorf("%.60q became %.60q, cut: %v", c.file, got, cut)
		}
	}
}
