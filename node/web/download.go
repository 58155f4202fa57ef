package web

import (
	"bytes"
	"context"
	"errors"
	"html/template"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"dshnode/node/api"
	nodefiles "dshnode/node/files"
	"dshnode/node/web/markdown"
	"dshnode/node/web/preview"
)

const (
	// filePolicy holds even if a browser is made to show a file as a document: that has no origin, and runs and loads nothing.
	// A browser centres an image with a style of its own.
	filePolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
	// previewPatience bounds how long a preview holds one of the browser's connections. The next try goes on where it stopped.
	previewPatience = 20 * time.Second
)

// opened is a message's file that is being read.
type opened struct {
	api.File
	io.ReadCloser
	saveAs string
}

// openFile returns the file that an attachment's Query names. On a link that may take as long as fetching it.
func (s *site) openFile(ctx context.Context, query url.Values) (opened, error) {
	room, name := query.Get("room"), query.Get("name")
	m, err := s.node.Message(ctx, room, query.Get("message"))
	if err != nil {
		return opened{}, err
	}
	i := slices.IndexFunc(m.Files, func(f api.File) bool { return f.Name == name })
	if i < 0 {
		return opened{}, api.Errorf(api.NotFound, "the message was withdrawn, or has no such file")
	}
	body, err := s.node.OpenFile(ctx, room, m.ID, name)
	return opened{m.Files[i], body, nodefiles.LocalNames(m.Files)[i]}, err
}

func (o opened) head() ([]byte, error) { return io.ReadAll(io.LimitReader(o, preview.HeadSize)) }

// tryFile gets a file onto this node, since a browser tells nobody why a download has failed.
func (s *site) tryFile(ctx context.Context, f form) (outcome, error) {
	file, err := s.openFile(ctx, f.Values)
	if err != nil {
		return outcome{Error: f.say("file.failed", f.said(err))}, nil
	}
	_ = file.Close() // it was only read
	return outcome{}, nil
}

// download serves any file, as bytes of no type.
func (s *site) download(w http.ResponseWriter, r *http.Request) {
	file, err := s.openFile(r.Context(), r.URL.Query())
	if err != nil {
		refuseDownload(w, err)
		return
	}
	defer file.Close()
	serveFile(w, file, "attachment", "application/octet-stream", file)
}

// image serves a file only if its bytes are those of a raster image.
func (s *site) image(w http.ResponseWriter, r *http.Request) {
	file, err := s.openFile(r.Context(), r.URL.Query())
	if err != nil {
		refuseDownload(w, err)
		return
	}
	defer file.Close()
	head, err := file.head()
	mediaType := preview.Image(head, file.Size)
	if err == nil && mediaType == "" {
		err = api.Errorf(api.Invalid, "the file is not an image that the page shows; download it")
	}
	if err != nil {
		refuseDownload(w, err)
		return
	}
	serveFile(w, file, "inline", mediaType, io.MultiReader(bytes.NewReader(head), file))
}

func serveFile(w http.ResponseWriter, file opened, disposition, mediaType string, body io.Reader) {
	h := w.Header()
	h.Set("Content-Type", mediaType)
	h.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": file.saveAs}))
	h.Set("Content-Length", strconv.FormatInt(file.Size, 10))
	h.Set("Content-Security-Policy", filePolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store") // it may be withdrawn
	if _, err := io.Copy(w, body); err != nil {
		panic(http.ErrAbortHandler) // so that half a file is a failed download
	}
}

func refuseDownload(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if api.Final(err) {
		status = http.StatusBadRequest
	}
	http.Error(w, err.Error(), status)
}

// previewed is what the page shows of a file's bytes. It is empty for a file that can only be downloaded.
type previewed struct {
	Name  string
	Image string // its address
	Patch template.HTML
	Cut   bool
	Slow  bool  // it is still on its way
	Error error // why it can't be had
	Again bool  // that may pass
}

func (s *site) preview(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), previewPatience)
	defer cancel()
	p, err := s.readPreview(ctx, r.URL.Query())
	if err != nil {
		p = previewed{Error: err, Again: !api.Final(err), Slow: errors.Is(ctx.Err(), context.DeadlineExceeded)}
	}
	s.reader(r).write(w, http.StatusOK, "preview", p)
}

func (s *site) readPreview(ctx context.Context, query url.Values) (previewed, error) {
	file, err := s.openFile(ctx, query)
	if err != nil {
		return previewed{}, err
	}
	defer file.Close()
	head, err := file.head()
	p := previewed{Name: file.Name}
	if preview.Image(head, file.Size) != "" {
		p.Image = "image?" + query.Encode()
	} else if text, cut := preview.Patch(head, file.Size, promised(file.Name) == "patch"); text != "" {
		p.Patch, p.Cut = markdown.Code(text, "diff"), cut
	}
	return p, err
}
