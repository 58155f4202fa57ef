package door

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// strangersBody is how long the body of a request may hold a connection, unless a browser that is in has sent it.
const strangersBody = time.Second

// The refusals, in both of the page's languages.
const (
	foreignHost   = "This page answers only at a loopback address, and at those in page.origins.\n此页面只接受本机回环地址和 page.origins 所列地址的访问。"
	foreignOrigin = "This page takes no requests from other sites.\n此页面不接受来自其他网站的请求。"
	spentCode     = "This address has been used already, or has expired.\n此地址已被使用或已过期。"
	misplacedCode = "This address was made for another host. A proxy must pass the Host header on unchanged.\n此地址是为另一个主机名生成的。代理必须原样转发 Host 请求头。"
	noCredential  = "This browser has not been let in.\n此浏览器尚未获准访问。"
	whatToDo      = "\n\nRun `dshnode web` in a terminal to open the page, with --origin if you use a proxy.\n请在终端运行 `dshnode web` 打开页面；使用代理时请加上 --origin。"
)

// Visitor is the browser that a request of the page's comes from.
type Visitor struct {
	ID     string
	Secure bool // it uses HTTPS
}

type visitorKey struct{}

// VisitorOf returns the browser that the door has let a request in for.
func VisitorOf(r *http.Request) Visitor {
	v, _ := r.Context().Value(visitorKey{}).(Visitor)
	return v
}

func (d *Door) guard(page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Referrer-Policy", "no-referrer") // the prefix is a secret
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if r.ContentLength != 0 { // the server reads on even after a refusal
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(strangersBody)) // it fails only if the connection has gone
		}
		switch origin, ours := d.originOf(r.Host); {
		case !ours:
			refuse(w, foreignHost)
		case d.foreign(r, origin):
			refuse(w, foreignOrigin)
		case r.URL.Path == enterPath:
			d.enter(w, r, origin)
		case r.URL.Path == proofPath:
			d.prove(w, r)
		case r.URL.Path == renewPath:
			d.renew(w, r, origin)
		case !d.underPrefix(r):
			refuse(w, noCredential)
		default:
			http.StripPrefix("/"+d.state.Prefix, d.inside(page, origin)).ServeHTTP(w, r)
		}
	})
}

// inside serves the requests that have the prefix.
func (d *Door) inside(page http.Handler, origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == admitPath {
			d.enter(w, r, origin)
			return
		}
		if servePublic(w, r) {
			return
		}
		switch id, welcome, in := d.holder(r, origin, thisBoot); {
		case in && r.URL.Path == keyPath:
			_, _ = io.WriteString(w, id+" "+d.keyOf(id)) // it fails only if the browser has gone
		case in:
			serveWhile(welcome, page, w, r.WithContext(context.WithValue(r.Context(), visitorKey{}, Visitor{id, origin != ""})))
		case r.Header.Get("Sec-Fetch-Dest") == "document":
			offerReturn(w)
		default:
			refuse(w, noCredential)
		}
	}
}

// serveWhile breaks a request off when welcome ends, even a stream or one that waits for its browser.
func serveWhile(welcome context.Context, page http.Handler, w http.ResponseWriter, r *http.Request) {
	connection := http.NewResponseController(w) // its deadlines fail only if it has gone
	_ = connection.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	cut := make(chan struct{})
	stop := context.AfterFunc(welcome, func() {
		defer close(cut)
		_, _ = connection.SetReadDeadline(time.Now()), connection.SetWriteDeadline(time.Now())
		cancel()
	})
	defer func() {
		if !stop() {
			<-cut
			panic(http.ErrAbortHandler) // a proxy must not use this connection for another browser
		}
	}()
	page.ServeHTTP(w, r.WithContext(ctx))
}

// foreign reports whether another origin made the request, unless it only took the person here.
func (d *Door) foreign(r *http.Request, origin string) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	asWrite := *r // the check passes every read, and another origin has no business reading either
	asWrite.Method = http.MethodPost
	if origin != "" {
		// The check can't know the scheme. A form of the page's own says null, since it sends no referrer.
		if !slices.Contains([]string{"", "null", origin}, r.Header.Get("Origin")) {
			return true
		}
		asWrite.Host = strings.TrimPrefix(origin, https)
	}
	return d.crossOrigin.Check(&asWrite) != nil
}

func (d *Door) underPrefix(r *http.Request) bool {
	prefix, _, within := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	return within && same(d.state.Prefix, prefix)
}

func refuse(w http.ResponseWriter, why string) { http.Error(w, why+whatToDo, http.StatusForbidden) }
