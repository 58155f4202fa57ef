package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"dshnode/node/api"
)

const (
	uploadBuffer = 256 << 10
	// progressEvery is how often AwaitFiles tells of progress. The end is told at once.
	progressEvery = 200 * time.Millisecond
)

// PlanUploads returns the error that these files would meet in one message, for their number, their sizes or the node's disk.
func (c *Client) PlanUploads(ctx context.Context, files []api.PlannedFile) error {
	return c.do(ctx, post("/v1/uploads/plan").with(api.UploadPlan{Files: files}))
}

// Upload gives the node a file, for one message to name in its Attach. size is what r will give, or negative if that is
// unknown. An error of r is returned as it is, and r is not read once Upload has returned.
func (c *Client) Upload(ctx context.Context, name string, size int64, r io.Reader) (api.Upload, error) {
	query := url.Values{"name": {name}}
	if size >= 0 {
		query.Set("size", strconv.FormatInt(size, 10))
	}
	body, req := &uploadBody{r: r}, post("/v1/uploads").where(query)
	req.bytes = body
	u, err := call[api.Upload](ctx, c, req)
	if failed := body.stop(); err != nil && failed != nil && ctx.Err() == nil {
		return u, failed
	}
	return u, err
}

// uploadBody stands between a caller's reader and the transport, which reads on a goroutine of its own.
type uploadBody struct {
	mu     sync.Mutex
	r      io.Reader // nil once stopped
	failed error
}

func (b *uploadBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.r == nil {
		return 0, io.ErrClosedPipe
	}
	n, err := b.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.failed = err
	}
	return n, err
}

// WriteTo makes the transport send in larger pieces than its own.
func (b *uploadBody) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{b}, make([]byte, uploadBuffer))
}

func (b *uploadBody) stop() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.r = nil
	return b.failed
}

// Discard deletes uploads that will not be sent. The node would do so after some hours.
func (c *Client) Discard(ctx context.Context, uploads ...api.Upload) error {
	return c.do(ctx, post("/v1/uploads/discard").with(api.Uploads{Uploads: uploads}))
}

// OpenFile streams one of a message's files. On a link it returns once the node has fetched that. A read fails, at the end
// at the latest, unless the bytes match the file's digest. The caller closes it.
func (c *Client) OpenFile(ctx context.Context, room, messageID, name string) (io.ReadCloser, error) {
	resp, err := c.open(ctx, get("/v1/rooms/{room}/messages/{message}/files/{name}", room, messageID, name)) //nolint:bodyclose // the caller does
	if err != nil {
		return nil, err
	}
	// A header that is missing or malformed matches no bytes.
	digest, _ := base64.StdEncoding.DecodeString(strings.Trim(strings.TrimPrefix(resp.Header.Get("Repr-Digest"), "sha-256="), ":"))
	f := api.File{Name: name, Size: resp.ContentLength, SHA256: hex.EncodeToString(digest)}
	return fileBody{f.Checked(resp.Body), resp.Body, name}, nil
}

type fileBody struct {
	r io.Reader
	io.Closer
	name string
}

func (b fileBody) Read(p []byte) (int, error) {
	n, err := b.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && api.CodeOf(err) == api.Internal {
		err = api.Errorf(api.Unanswered, "%q stopped part of the way, as it does when the node goes away or finds its copy damaged; "+
			"ask for it again, and see the node's log if that fails too (%v)", b.name, err)
	}
	return n, err
}

// AwaitFiles follows a post for as long as it is queued only because its files are moving, and tells progress of them. With
// an error it also returns the latest that it saw.
func (c *Client) AwaitFiles(ctx context.Context, room string, m api.Message, progress func(api.FileProgress)) (api.Message, error) {
	for follow := (api.Follow{}); m.State == api.Queued && m.Moving != nil; {
		progress(*m.Moving)
		o, err := c.Outcome(ctx, room, m.ID, follow)
		if err != nil {
			return m, err
		}
		o.Message.Warnings = m.Warnings
		m, follow = o.Message, api.Follow{Since: o.Cursor, Wait: progressEvery}
	}
	return m, nil
}

// SendProgress returns how far the files have come of a Send that is under way, or zero.
func (c *Client) SendProgress(ctx context.Context, s api.Send) (api.FileProgress, error) {
	query := url.Values{"key": {s.Key}}
	setText(query, "as", s.As)
	return call[api.FileProgress](ctx, c, get("/v1/deliveries/moving").where(query))
}

// SendFiles is Send, and tells progress of the files on their way to a peer. It has no time limit while they move.
func (c *Client) SendFiles(ctx context.Context, s api.Send, progress func(api.FileProgress)) (api.Sent, error) {
	s.Key = cmp.Or(s.Key, rand.Text())
	var wg sync.WaitGroup
	defer wg.Wait()
	following, stop := context.WithCancel(ctx)
	defer stop()
	wg.Go(func() {
		for {
			select {
			case <-following.Done():
				return
			case <-time.After(progressEvery):
			}
			p, err := c.SendProgress(following, s)
			if err != nil {
				return // the send itself says what matters
			}
			if p.Total > 0 {
				progress(p)
			}
		}
	})
	return c.Send(ctx, s)
}
