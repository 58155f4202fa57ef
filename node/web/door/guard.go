package door

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	cookieTTL = 30 * 24 * time.Hour
)

// The refusals, in both of the page's languages.
const (
	foreignHost   = "This page answers only at a loopback address.\n此页面只接受本机回环地址的访问。"
	foreignOrigin = "This page takes no requests from other sites.\n此页面不接受来自其他网站的请求。"
	spentCode     = "This address has been used already, or has expired.\n此地址已被使用或已过期。"
	noCredential  = "This browser has not been let in.\n此浏览器尚未获准访问。"
	whatToDo      = "\n\nRun `dshnode web` in a terminal to open the page.\n请在终端运行 `dshnode web` 打开页面。"
)

func (d *Door) guard(page http.Handler) http.Handler {
	inside := http.StripPrefix("/"+d.state.Prefix, page)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Referrer-Policy", "no-referrer") // the prefix is a secret
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		// Any port will do, so that a tunnel works: it is a name that another site could rebind.
		switch _, local := loopback((&url.URL{Host: r.Host}).Hostname()); {
		case !local:
			refuse(w, foreignHost)
		case d.foreign(r):
			refuse(w, foreignOrigin)
		case r.URL.Path == enterPath:
			d.enter(w, r)
		case !d.admitted(r):
			refuse(w, noCredential)
		default:
			inside.ServeHTTP(w, r)
		}
	})
}

// foreign reports whether another origin made the request, unless it only took the person here.
func (d *Door) foreign(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	asWrite := *r // the check passes every read, and another origin has no business reading either
	asWrite.Method = http.MethodPost
	return d.origins.Check(&asWrite) != nil
}

// enter exchanges a code for the credential. A probe or a prefetch doesn't spend the code.
func (d *Door) enter(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.Header.Get("Sec-Purpose") != "" {
		refuse(w, noCredential)
		return
	}
	if !d.codes.spend(r.URL.Query().Get("code")) {
		refuse(w, spentCode)
		return
	}
	home := "/" + d.state.Prefix + "/"
	http.SetCookie(w, &http.Cookie{
		Name: d.cookie, Value: d.state.Token, Path: home, MaxAge: int(cookieTTL.Seconds()), HttpOnly: true,
		// Strict would be withheld after this redirect if the address was a link on another site.
		SameSite: http.SameSiteLaxMode,
	})
	http.Redirect(w, r, home, http.StatusSeeOther)
}

func (d *Door) admitted(r *http.Request) bool {
	prefix, _, within := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/"), "/")
	// A server on another port can add a cookie of the same name, which must not lock the person out.
	return within && same(d.state.Prefix, prefix) &&
		slices.ContainsFunc(r.CookiesNamed(d.cookie), func(c *http.Cookie) bool { return same(d.state.Token, c.Value) })
}

func refuse(w http.ResponseWriter, why string) { http.Error(w, why+whatToDo, http.StatusForbidden) }
