package door

import (
	"context"
	"net/http"
	"strings"
)

// The starts of the node from which holder takes a cookie.
const (
	thisBoot = false
	anyBoot  = true // which only tells who the browser is, and lets nobody in
)

func (d *Door) home() string { return "/" + d.state.Prefix + "/" }

// cookieName keeps a plain-HTTP answer for the same host from replacing the cookie of an HTTPS origin.
func (d *Door) cookieName(origin string) string {
	if origin == "" {
		return d.cookie
	}
	return "__Secure-" + d.cookie
}

func (d *Door) cookieValue(id, boot string) string { return id + "." + boot + "." + d.token(id, boot) }

func (d *Door) setCookie(w http.ResponseWriter, id, origin string) {
	http.SetCookie(w, &http.Cookie{
		Name: d.cookieName(origin), Value: d.cookieValue(id, d.boot), Path: d.home(), MaxAge: int(browserTTL.Seconds()),
		HttpOnly: true, Secure: origin != "",
		// Strict would be withheld after a redirect if the address was a link on another site.
		SameSite: http.SameSiteLaxMode,
	})
}

// holder returns the browser whose cookie a request has, and what visit does. It looks at all of the name: a server
// on another port can add one, which must not lock the person out.
func (d *Door) holder(r *http.Request, origin string, evenIfEnded bool) (id string, welcome context.Context, ok bool) {
	for _, c := range r.CookiesNamed(d.cookieName(origin)) {
		id, rest, _ := strings.Cut(c.Value, ".")
		boot, _, _ := strings.Cut(rest, ".")
		if (evenIfEnded || boot == d.boot) && same(d.cookieValue(id, boot), c.Value) {
			if welcome, ok := d.browsers.visit(id, origin); ok {
				return id, welcome, true
			}
		}
	}
	return "", nil, false
}
