// Package preview judges by a file's bytes whether the page may show it, and bounds what is shown. A name decides nothing here.
package preview

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
)

const (
	// MaxImage is in bytes.
	MaxImage  = 20 << 20
	maxPixels = 50 << 20 // a small file can unpack to more than a tab's memory
	// HeadSize is how much of a file's start Image and Patch want.
	HeadSize = 512 << 10
)

var rasters = map[string]func(io.Reader) (image.Config, error){
	"image/png": png.DecodeConfig, "image/jpeg": jpeg.DecodeConfig, "image/gif": gif.DecodeConfig, "image/webp": webpConfig,
}

// Image returns the media type of a raster image of bounded size, given its start. For anything else it returns "".
func Image(head []byte, size int64) string {
	mediaType := http.DetectContentType(head)
	decode := rasters[mediaType]
	if decode == nil || size > MaxImage {
		return ""
	}
	c, err := decode(bytes.NewReader(head))
	if err != nil || c.Width <= 0 || c.Height <= 0 || c.Width > maxPixels/c.Height {
		return ""
	}
	return mediaType
}

// webpConfig reads the size from the first chunk, which each of the format's three kinds lays out in its own way.
func webpConfig(r io.Reader) (image.Config, error) {
	var h [30]byte
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return image.Config{}, err
	}
	bits := func(at, skip, n int) int { return int(binary.LittleEndian.Uint32(h[at:]) >> skip & (1<<n - 1)) }
	switch string(h[12:16]) {
	case "VP8 ":
		return image.Config{Width: bits(26, 0, 14), Height: bits(26, 16, 14)}, nil
	case "VP8L":
		return image.Config{Width: bits(21, 0, 14) + 1, Height: bits(21, 14, 14) + 1}, nil
	case "VP8X":
		return image.Config{Width: bits(24, 0, 24) + 1, Height: bits(26, 8, 24) + 1}, nil
	}
	return image.Config{}, image.ErrFormat
}
