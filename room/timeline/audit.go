package timeline

import (
	"sync"

	"dshnode/node/api"
	"dshnode/node/store"
)

// A page of an audit ends at this many entries, or once it has looked at this many events.
const (
	auditEntries = 200
	auditEvents  = 10_000
)

// Audit returns a page of who did what. It needs a whole log.
func (v View) Audit(q api.AuditQuery) (api.AuditPage, error) {
	page := api.AuditPage{Cursor: q.After, Head: v.Head().Seq}
	if err := q.Check(); err != nil || q.After >= page.Head {
		return page, err
	}
	a := auditor{v, sync.OnceValue(v.formerMembers)}
	for _, ev := range store.Scan[Event](v.tx, store.Range{Prefix: v.key(events), From: store.Key("").Num(q.After + 1)}) {
		if page.More = len(page.Entries) >= auditEntries || page.Cursor-q.After == auditEvents; page.More {
			break
		}
		if page.Cursor = ev.Seq; ev.Kind == kindDelivery {
			continue
		}
		b, err := ev.decode()
		if err != nil {
			return page, err
		}
		what := ev.happening(b)
		for _, e := range a.entries(what, b) {
			if e.Seq, e.At = what.Seq, what.At; q.Matches(e) {
				page.Entries = append(page.Entries, e)
			}
		}
	}
	return page, nil
}

func (v View) formerMembers() map[string]api.Member {
	gone := map[string]api.Member{}
	for _, what := range store.Scan[api.Happening](v.tx, store.Range{Prefix: v.key(happenings)}) {
		if what.Kind == api.Removed {
			gone[what.Member.ID] = *what.Member
		}
	}
	return gone
}

type auditor struct {
	View
	former func() map[string]api.Member
}

func (a auditor) party(memberID string) api.Party {
	if m, ok := a.Member(memberID); ok {
		return m.Party()
	}
	return a.former()[memberID].Party()
}

func (a auditor) entries(what api.Happening, b Body) []api.AuditEntry {
	e := api.AuditEntry{Action: string(what.Kind), Detail: what.Why}
	if caused, ok := b.(interface{ party() api.Party }); ok {
		e.By = caused.party()
	}
	switch what.Kind {
	case api.Posted:
		return a.ofMessage(*what.Message)
	case api.Joined, api.Changed:
		if e.Kind, e.To = api.AuditJoin, what.Member.Party(); what.Kind == api.Changed || what.Member.State != api.MemberActive {
			e.Action = string(what.Member.State)
		}
		if what.Kind == api.Changed { // only a member's own node changes its state
			e.By = what.Member.Node.Party()
		}
	case api.Removed:
		e.Kind, e.To = api.AuditRemove, what.Member.Party()
	case api.Transferred:
		e.Kind, e.Action, e.To = api.AuditTransfer, string(api.TransferMoved), what.Owner.Party()
	case api.Renamed:
		e.Kind, e.Detail = api.AuditRename, what.Name
	case api.Briefed:
		e.Kind, e.Action = api.AuditBrief, "set"
	case api.Unbriefed:
		e.Kind, e.Action = api.AuditBrief, "cleared"
	case api.Erased:
		m, _ := a.Message(what.Target)
		e.Kind, e.To, e.Ref = api.AuditWithdraw, m.Author.Party(), m.ID
	case api.Asked:
		q := what.Approval
		e.Kind, e.Action, e.Ref, e.Detail = api.AuditApproval, string(q.State), q.ID, q.Capability
		e.By, e.To = api.NodeRef{Name: q.DecidedBy}.Party(), api.Party{ID: q.Session, Name: q.Requester, Node: q.Node}
		if q.State == api.ApprovalOpen {
			e.By = api.Party{Name: q.Requester}
		} else if q.DecidedBy == "" || q.DecidedBy == q.Node.Name {
			e.By = q.Node.Party()
		}
		if subject := a.party(q.Session); subject.ID != "" {
			e.To = subject
		}
	default:
		return nil
	}
	return []api.AuditEntry{e}
}

// ofMessage gives each wake the state that its delivery has now: a mention may never have woken anyone.
func (a auditor) ofMessage(m api.Message) (list []api.AuditEntry) {
	if t := m.Task; t != nil {
		list = append(list, api.AuditEntry{Kind: api.AuditTask, Action: string(t.Action), By: m.Author.Party(), To: t.Assignee.Party(), Ref: t.ID})
	}
	for _, d := range m.Deliveries {
		if now, ok := a.Delivery(m.Seq, d.To); ok {
			d = now.Delivery
		}
		list = append(list, api.AuditEntry{Kind: api.AuditWake, Action: string(d.State), By: m.Author.Party(), To: a.party(d.To), Ref: m.ID})
	}
	return list
}
