package room

import "dshnode/node/api"

// whyBarred doesn't say that a node is taken for lost, since its thief may read it.
const whyBarred = "the room's owner has cut off a node that this came from"

// barred reports whether this node lets the message at seq start no turn. An owner then wakes nobody with it, since a
// session's node may not have heard of the loss, and may never.
func (r deliverer) barred(seq uint64) bool {
	if r.rs.cfg.Barred == nil {
		return false
	}
	w, _ := r.timeline().Wake(seq)
	return r.rs.cfg.Barred(r.tx, w)
}

// dropBarred is jobBar.
func (r deliverer) dropBarred(j *job) bool {
	defer r.dispatch()
	return r.eachOpen(j, func(seq uint64, to string, _ tracking) {
		if r.barred(seq) {
			r.dropUnstarted(seq, to)
		}
	})
}

// dropBarredPost is jobBarPost.
func (r deliverer) dropBarredPost(j *job) bool {
	defer r.dispatch()
	m, _ := r.timeline().Message(j.UpTo)
	for _, to := range m.Mentions {
		if r.tx.Full() {
			return false
		}
		r.dropUnstarted(m.Seq, to)
	}
	return true
}

func (r deliverer) dropUnstarted(seq uint64, to string) {
	d, _ := r.timeline().Delivery(seq, to)
	if t, open := r.tracking(seq, to); open && d.State != api.Running {
		r.stop(seq, to, t, api.Dropped, whyBarred)
	}
}
