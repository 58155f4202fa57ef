package engine

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
)

// A model is shown only images that every provider takes: so many, of so many bytes, and so many pixels a side.
const (
	maxImages     = 8
	maxImageBytes = 3 << 20
	maxAllImages  = 12 << 20
	maxImageSide  = 8000
)

// Image is a file that a model can be shown.
type Image struct {
	MediaType string
	Data      []byte
}

// Images returns the first of the turn's files that are raster images, by their bytes and whatever their names. The
// rest remain files. A turn that goes on after a pause has none, since its model has seen them.
func (t Turn) Images() (images []Image) {
	left := int64(maxAllImages)
	for _, f := range t.Files {
		if t.Earlier != "" || len(images) == maxImages || f.Size > min(maxImageBytes, left) {
			continue
		}
		if found, ok := readImage(f.Path, f.Size); ok {
			images, left = append(images, found), left-f.Size
		}
	}
	return images
}

// ImagesRefused tells the transcript why a message is sent to its model again.
const ImagesRefused = "The request was refused, so the message is tried without its images. They are still among its files."

func readImage(path string, size int64) (Image, bool) {
	f, err := os.Open(path)
	if err != nil {
		return Image{}, false
	}
	defer f.Close()
	data := make([]byte, size)
	if _, err := io.ReadFull(f, data); err != nil {
		return Image{}, false
	}
	var shape image.Config
	kind := http.DetectContentType(data)
	switch kind {
	case "image/png":
		shape, err = png.DecodeConfig(bytes.NewReader(data))
	case "image/jpeg":
		shape, err = jpeg.DecodeConfig(bytes.NewReader(data))
	case "image/gif":
		shape, err = gif.DecodeConfig(bytes.NewReader(data))
	case "image/webp": // the standard library can't measure one
	default:
		return Image{}, false
	}
	return Image{kind, data}, err == nil && max(shape.Width, shape.Height) <= maxImageSide
}

// InFiles reports whether a path is sure to be the session's FilesDir, or to lie in it.
func (s Session) InFiles(path string) bool {
	real := s.Resolve(path)
	return s.FilesDir != "" && real != "" && Within(s.FilesDir, real)
}

// FilesDirs returns the names of FilesDir for a program that goes by names: as it is given, and with no links in it.
func (s Session) FilesDirs() []string {
	if s.FilesDir == "" {
		return nil
	}
	if real, err := filepath.EvalSymlinks(s.FilesDir); err == nil {
		return slices.Compact([]string{s.FilesDir, real})
	}
	return []string{s.FilesDir}
}
