package attention

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// describe gives its id and its summary to an item that has only its facts.
func describe(it api.InboxItem) api.InboxItem {
	it.Detail = withoutAdvice(it.Detail)
	it.ID, it.Summary = idOf(it), usertext.Inert(summary(it))
	return it
}

// withoutAdvice drops the clauses of a reason that name a command, since an item has the exact one.
func withoutAdvice(detail string) string {
	reason, _, _ := strings.Cut(detail, "; `dshnode ")
	return reason
}

func idOf(it api.InboxItem) string {
	switch kind := string(it.Kind); {
	case it.Lost.ID != "": // each node has its own to deal with
		return api.ItemID.Derive(kind, it.To.ID, it.Lost.ID, string(it.Deed.Kind), it.Deed.ID)
	case it.Kind == api.InboxTask:
		return api.ItemID.Derive(kind, it.RoomID, it.Task)
	case it.Kind == api.InboxMention && it.RoomID != "": // a link knows no more of one that has left its cache
		return api.ItemID.Derive(kind, it.RoomID, strconv.FormatUint(it.Seq, 10))
	default:
		return api.ItemID.Derive(kind, it.RoomID, it.Approval, it.Message, it.To.ID)
	}
}

func summary(it api.InboxItem) string {
	where := ""
	if it.Room != "" {
		where = " in " + it.Room
	}
	if it.Node.ID != "" {
		where += " (on " + it.Node.Name + ")"
	}
	switch it.Kind {
	case api.InboxApproval:
		return fmt.Sprintf("%s needs approval on %s: %s", it.From.Alias, it.Node.Name, it.Detail)
	case api.InboxLost:
		return fmt.Sprintf("%s has reported %s lost, so it is cut off%s; if that is wrong, use `dshnode peer confirm %s`",
			it.From.Alias, it.Lost.Name, where, it.Lost.Word())
	case api.InboxDeed:
		return it.Lost.Name + ", which is lost, " + it.Deed.Summary() + where
	case api.InboxPaused:
		who := it.To.Alias
		if it.Node.ID != "" {
			who += " on " + it.Node.Name
		}
		if it.Until.IsZero() {
			return because(who+" is paused", it.Detail)
		}
		return because(fmt.Sprintf("%s is paused until %s", who, it.Until.UTC().Format(time.DateOnly+" 15:04 UTC")), it.Detail)
	case api.InboxTask:
		return fmt.Sprintf("the task for %s%s is stuck: %s", it.To.Alias, where, whyStuck(it))
	case api.InboxDelivery:
		return because(fmt.Sprintf("the message from %s to %s%s %s", it.From.Alias, it.To.Alias, where, ended(it.State)), it.Detail)
	case api.InboxRefused:
		return because(fmt.Sprintf("the post of %s%s was refused", it.From.Alias, where), it.Detail)
	case api.InboxMention:
	}
	switch {
	case it.RoomID == "":
		return because(it.From.Alias+" sent you a direct message"+where, it.Detail)
	case it.From.Alias == "":
		return "you were mentioned" + where
	case it.TaskState == api.TaskOffered:
		return fmt.Sprintf("%s gave you the task %s%s", it.From.Alias, it.Task, where)
	case it.TaskState != "":
		return fmt.Sprintf("%s ended your task %s%s as %s", it.From.Alias, it.Task, where, it.TaskState)
	}
	return it.From.Alias + " mentioned you" + where
}

func whyStuck(it api.InboxItem) string {
	if it.State == "" {
		return it.Detail
	}
	if it.State == api.Done {
		return "its turn ended without a report"
	}
	return because("its delivery "+ended(it.State), it.Detail)
}

func ended(state api.DeliveryState) string {
	if state == api.Failed || state == api.Expired {
		return string(state)
	}
	return "was " + string(state)
}

func because(what, detail string) string {
	if detail == "" {
		return what
	}
	return what + ": " + detail
}
