package web

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

const (
	auditRows   = 200                // a view stops asking once it has this many
	fieldLayout = "2006-01-02T15:04" // of a datetime-local field
)

type auditView struct {
	api.Room // zero for the node's own log
	Filter   url.Values
	Kinds    []api.AuditKind
	Entries  []api.AuditEntry
	Later    string // the address of the next page, if there is one
	Error    error
}

// audit shows a room's audit or, with no "id", the node's. Its filters are in the address.
func (s *site) audit(r *http.Request, f *frame) (_ any, err error) {
	v := auditView{Filter: r.URL.Query(), Kinds: []api.AuditKind{api.AuditApproval, api.AuditPair, api.AuditGrant, api.AuditSend, api.AuditManage, api.AuditBrowser, api.AuditPass}}
	if v.Filter.Has("id") {
		if v.Room, err = s.enter(r, f); err != nil {
			return nil, err
		}
		v.Kinds = []api.AuditKind{
			api.AuditWake, api.AuditTask, api.AuditApproval, api.AuditJoin, api.AuditRemove, api.AuditWithdraw, api.AuditTransfer, api.AuditRename, api.AuditBrief,
		}
	}
	q := api.AuditQuery{
		Member: strings.TrimSpace(v.Filter.Get("member")), Node: strings.TrimSpace(v.Filter.Get("node")), Kind: api.AuditKind(v.Filter.Get("kind")),
	}
	for name, at := range map[string]*time.Time{"since": &q.Since, "until": &q.Until} {
		if text := v.Filter.Get(name); text != "" {
			if *at, err = time.ParseInLocation(fieldLayout, text, f.zone); err != nil {
				return nil, api.Errorf(api.Invalid, "%q is not a time; write it like %s", usertext.Excerpt(text, api.MaxName), fieldLayout)
			}
		}
	}
	if !q.Until.IsZero() {
		q.Until = q.Until.Add(time.Minute) // the one that it names is included
	}
	page := api.AuditPage{Cursor: seq(v.Filter, "after"), More: true}
	for end := time.Now().Add(searchTime); v.Error == nil && page.More && len(v.Entries) < auditRows && time.Now().Before(end); {
		q.After = page.Cursor
		page, v.Error = s.node.Audit(r.Context(), v.ID, q)
		for _, e := range page.Entries {
			e.At = f.Local(e.At)
			v.Entries = append(v.Entries, e)
		}
	}
	if page.More {
		next := maps.Clone(v.Filter)
		next.Set("after", strconv.FormatUint(page.Cursor, 10))
		v.Later = "audit?" + next.Encode()
	}
	return v, nil
}
