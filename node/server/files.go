package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"dshnode/node/api"
)

const (
	// Bytes is the media type of a file.
	Bytes = "application/octet-stream"

	fileBuffer = 256 << 10
)

type (
	uploading struct {
		Name string  `query:"name" doc:"The file's name, which is no path."`
		Size *uint64 `query:"size" doc:"In bytes. A body of any other length is refused. It is the Content-Length by default, and may be unknown."`
	}
	ofSendKey struct {
		Key string `query:"key" doc:"The send's key."`
		As  string `query:"as" doc:"The session that the person is sending as."`
	}
	ofFile struct {
		ofMessage
		Name string `path:"name" doc:"The name of one of its files."`
	}
)

func fileOperations() []declaration {
	return []declaration{
		declare(Spec{
			ID: "planUploads", Route: "POST /v1/uploads/plan", Does: "upload a file",
			Doc: "Ask whether one message may have these files.", Answers: noContent("They are within this node's limits, and fit on its disk."),
		}, planUploads).ifGuest(planGuestUploads),

		declare(Spec{
			ID: "upload", Route: "POST /v1/uploads", Does: "upload a file", TakesBytes: true,
			Doc:     "Give this node a file, for a message to name. One that is too large for a limit or the disk is refused before the body is read.",
			Answers: created("The upload. Put it in the `uploads` of one post, step or direct send within six hours."),
		}, func(c *call, in uploading) (api.Upload, error) {
			return c.upload(in, c.Files.Upload)
		}).ifGuest(func(c *call, in uploading) (api.Upload, error) {
			return c.upload(in, func(name string, size int64, r io.Reader) (api.Upload, error) {
				return c.Files.UploadFor(c.who.Guest, name, size, r)
			})
		}),

		declare(Spec{
			ID: "discardUploads", Route: "POST /v1/uploads/discard", Does: "discard an upload",
			Doc: "Delete uploads that will not be sent.", Answers: noContent("They are gone. A message that has claimed one keeps its copy."),
		}, func(c *call, in body[api.Uploads]) (none, error) {
			c.Files.Discard(in.Body.Uploads)
			return none{}, nil
		}).ifGuest(func(c *call, in body[api.Uploads]) (none, error) {
			c.Files.DiscardFor(c.who.Guest, in.Body.Uploads)
			return none{}, nil
		}),

		declare(Spec{
			ID: "getFile", Route: "GET /v1/rooms/{room}/messages/{message}/files/{name}", Callers: Anyone, Does: "read a file",
			Doc: "Get one of a message's files. A link first fetches it from the owner, and the message has `moving` meanwhile.", Media: []string{Bytes},
			Answers: ok("The bytes, with their digest in `Repr-Digest`. If they turn out not to match it, the connection breaks before their end."),
		}, func(c *call, in ofFile) (fileAnswer, error) {
			if c.isDirect(in.ofMessage) {
				f, content, err := c.Bridge.Direct.OpenFile(c.who, in.Message, in.Name)
				return fileAnswer{f, content}, err
			}
			f, content, err := c.Rooms.OpenFile(c.ctx, c.who, in.Room, in.Message, in.Name)
			return fileAnswer{f, content}, err
		}).ifGuest(func(c *call, in ofFile) (fileAnswer, error) {
			f, content, err := c.guest().OpenFile(in.Room, in.Message, in.Name)
			return fileAnswer{f, content}, err
		}).inOwnThread(),

		declare(Spec{
			ID: "sendProgress", Route: "GET /v1/deliveries/moving", Callers: Anyone, Does: "follow a direct send's files",
			Doc: "See how far the files have come of a direct send that the caller is making.", Answers: ok("Both numbers are 0 while none is moving."),
		}, func(c *call, in ofSendKey) (p api.FileProgress, _ error) {
			who, err := c.speaker(in.As)
			if moving := c.Bridge.Direct.Moving(who, in.Key); moving != nil && err == nil {
				p = *moving
			}
			return p, err
		}),
	}
}

// isDirect reports whether a request is about a direct message. A room that has the same name keeps its own messages.
func (c *call) isDirect(in ofMessage) bool {
	if in.Room != api.DirectRoom {
		return false
	}
	m, notLogged := c.Bridge.Direct.Message(c.who, in.Message)
	return notLogged == nil && m.ID == in.Message || !c.hasRoom(in.Room)
}

func (c *call) hasRoom(ref string) bool {
	_, err := c.Rooms.Show(c.who, ref)
	return err == nil
}

// planned returns the size of a plan's files, if one message may have them.
func (c *call) planned(plan api.UploadPlan) (int64, error) {
	var planned []api.File
	for _, f := range plan.Files {
		if err := api.CheckFileName(f.Name); err != nil {
			return 0, err
		}
		planned = append(planned, api.File{Name: f.Name, Size: max(f.Size, 0)})
	}
	return api.TotalSize(planned), c.Files.Limits().Check(planned)
}

// planGuestUploads doesn't look at the disk, whose free space a guest could otherwise measure.
func planGuestUploads(c *call, in body[api.UploadPlan]) (none, error) {
	size, err := c.planned(in.Body)
	if err != nil {
		return none{}, err
	}
	return none{}, c.Files.PlanFor(c.who.Guest, size)
}

func planUploads(c *call, in body[api.UploadPlan]) (none, error) {
	size, err := c.planned(in.Body)
	if err != nil {
		return none{}, err
	}
	return none{}, c.Files.Fits(size)
}

func (c *call) upload(in uploading, keep func(name string, size int64, r io.Reader) (api.Upload, error)) (api.Upload, error) {
	size := c.request.ContentLength
	if in.Size != nil {
		size = int64(*in.Size)
	}
	// A caller that has stopped sending must not hold up the node's stop.
	defer context.AfterFunc(c.ctx, func() { _ = c.connection.SetReadDeadline(time.Now()) })()
	u, err := keep(in.Name, size, uploadBody{c.request.Body})
	if err != nil {
		return u, cmp.Or(c.ctx.Err(), err)
	}
	return u, nil
}

// uploadBody tells the caller's failure from the disk's.
type uploadBody struct{ io.Reader }

func (b uploadBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = api.Errorf(api.Invalid, "the request's body did not arrive whole: %v", err)
	}
	return n, err
}

// fileAnswer is a download of a message's file, which nothing may take for a page or a script.
type fileAnswer struct {
	api.File
	content io.ReadCloser
}

func (a fileAnswer) send(w http.ResponseWriter, status int) error {
	defer a.content.Close()
	digest, _ := hex.DecodeString(a.SHA256) // a message's has been checked
	headers := map[string]string{
		"Content-Length":         strconv.FormatInt(a.Size, 10),
		"Content-Disposition":    mime.FormatMediaType("attachment", map[string]string{"filename": a.Name}),
		"Repr-Digest":            "sha-256=:" + base64.StdEncoding.EncodeToString(digest) + ":",
		"X-Content-Type-Options": "nosniff",
	}
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	err := download{Bytes, func(body io.Writer) error {
		_, err := io.CopyBuffer(body, a.content, make([]byte, fileBuffer))
		return err
	}}.send(w, status)
	if err != nil {
		clear(w.Header())
	}
	return err
}
