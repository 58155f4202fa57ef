package door

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/text/width"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const https = "https://"

var (
	// hostNames maps a name as browsers do.
	hostNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	// numeric matches the names that a browser would rewrite as an IP address, such as 127.1.
	numeric = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
)

// ParseOrigin returns an HTTPS address that a person has typed as the origin that a browser makes of it.
func ParseOrigin(typed string) (string, error) {
	refuse := func(why string) (string, error) {
		return "", api.Errorf(api.Invalid, "%q %s; write it like https://node.example.com", usertext.Excerpt(typed, api.MaxName), why)
	}
	u, err := url.Parse(width.Fold.String(usertext.Trim(typed)))
	switch {
	case err != nil:
		return refuse("is not an address")
	case u.Scheme != "https" || u.Opaque != "":
		return refuse("does not start with https://")
	case u.User != nil:
		return refuse("has a user's name in it")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return refuse("goes on after its host, and the page needs a whole host or port to itself")
	}
	host, ok := canonicalHost(u.Hostname())
	if !ok {
		return refuse("does not name one host")
	}
	switch port, err := strconv.ParseUint(u.Port(), 10, 16); {
	case u.Port() == "" || port == 443:
		return https + host, nil
	case err != nil || port == 0:
		return refuse("has a port that is not from 1 to 65535")
	default:
		return https + host + ":" + strconv.FormatUint(port, 10), nil
	}
}

func canonicalHost(host string) (string, bool) {
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.Is4() {
			return ip.String(), true
		}
		return "[" + ip.String() + "]", ip.Zone() == "" && !ip.Is4In6()
	}
	name, err := hostNames.ToASCII(strings.TrimSuffix(host, "."))
	return name, err == nil && !numeric.MatchString(name)
}

// originOf returns the listed origin that a request's Host names, or none for loopback. Forwarding headers
// count for nothing: whoever can connect can write them.
func (d *Door) originOf(host string) (origin string, ok bool) {
	if origin := https + strings.TrimSuffix(strings.ToLower(host), ":443"); slices.Contains(d.origins, origin) {
		return origin, true
	}
	// Any port will do, so that a tunnel works: it is a name that another site could rebind.
	_, ok = loopback((&url.URL{Host: host}).Hostname())
	return "", ok
}

// listed returns the origin that a person means, if it is one of page.origins.
func (d *Door) listed(typed string) (string, error) {
	origin, err := ParseOrigin(typed)
	if err != nil || slices.Contains(d.origins, origin) {
		return origin, err
	}
	has := "none"
	if len(d.origins) > 0 {
		has = strings.Join(d.origins, ", ")
	}
	return "", api.Errorf(api.Invalid,
		"%s is not in page.origins, which has %s; add it in config.yaml, restart the node, and point your proxy at %s", origin, has, d.state.Bound)
}
