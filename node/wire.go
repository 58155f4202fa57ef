package node

import (
	"errors"
	"slices"

	"dshnode/bridge"
	"dshnode/engine"
	"dshnode/engine/proc"
	"dshnode/node/api"
	"dshnode/node/approval"
	"dshnode/node/attach"
	"dshnode/node/attention"
	"dshnode/node/audit"
	"dshnode/node/doctor"
	"dshnode/node/files"
	"dshnode/node/guard"
	"dshnode/node/health"
	"dshnode/node/home"
	"dshnode/node/lost"
	"dshnode/node/mcp"
	"dshnode/node/notify"
	"dshnode/node/server"
	"dshnode/node/store"
	"dshnode/node/workers"
	"dshnode/room"
	"dshnode/weave"
)

// wire makes the parts and introduces them to one another.
func (n *Node) wire() (err error) {
	self, cfg, env := n.weave.Self(), n.config, n.options.engines().Env
	n.approvals = approval.New(n.store, self, n.logOf("approval"))
	n.notifier = notify.New(proc.Program{Command: cfg.Notify, Dir: n.home.Dir, Env: append(slices.Clone(env), "DSHNODE_HOME="+n.home.Dir)})
	n.approvals.Observe(n.notifier.Observe)
	// The inbox reads the parts that report to it, so it is made after them.
	stalled := func(tx *store.Tx, r api.StallReport) { n.inbox.Stalled(tx, r) }
	n.files = files.New(files.Config{Dir: n.home.File(home.FilesDir), Store: n.store, Limits: cfg.Files, Need: n.needFiles, Log: n.logOf("files")})
	n.bridge, err = bridge.New(bridge.Config{
		Store: n.store, Approvals: n.approvals, Files: n.files, Peers: n.weave, Self: self, Log: n.logOf("bridge"),
		Home: n.home.Dir, Env: env, Switch: n.engines, Executable: n.options.Executable, Audit: audit.Append,
		Tools:              func(token string) []engine.Tool { return mcp.Tools(n.Client(token)) },
		Stalled:            stalled,
		Paused:             func(tx *store.Tx, s api.Session) { n.inbox.Paused(tx, s) },
		Forget:             n.forgetSession,
		UserServers:        cfg.UserServers,
		KeepAnswers:        !cfg.PostAnswers,
		ApprovalTTL:        cfg.ApprovalTTL,
		IdleTimeout:        cfg.IdleTimeout,
		RecentMessages:     cfg.RecentMessages,
		DedupeCapacity:     cfg.DedupeCapacity,
		MaxMessagesPerRead: cfg.MaxMessagesPerRead,
		MaxTurns:           cfg.MaxTurns,
		SilenceTimeout:     cfg.SilenceTimeout,
		WakeBudget:         cfg.WakeBudget,
		DeliveryTTL:        cfg.DeliveryTTL,
	})
	if err != nil {
		return err
	}
	n.rooms, err = room.New(room.Config{
		Store: n.store, Approvals: n.approvals, Files: n.files, Peers: n.weave, Sessions: n.bridge, Self: self, Log: n.logOf("room"),
		CacheSize: cfg.CacheSize, WakeBudget: cfg.WakeBudget, DeliveryTTL: cfg.DeliveryTTL,
		Gate: n.weave, Audit: audit.Append, Sign: n.weave.Sign, Check: weave.CheckSignature, Mentioned: func(w api.Wake) { n.inbox.Mentioned(w) },
		Lost: lost.Is, Barred: n.bridge.Barred, Stalled: stalled, Refused: func(tx *store.Tx, it api.InboxItem) { n.inbox.Announce(tx, it) },
	})
	if err != nil {
		return err
	}
	n.bridge.Connect(n.rooms)
	reader, err := attach.New(attach.Config{Files: n.files, Home: n.home.Dir, Scratch: n.home.File(home.ScratchDir), Env: env})
	if err != nil {
		return err
	}
	n.workers = workers.New(workers.Config{
		Store: n.store, Approvals: n.approvals, Bridge: n.bridge, Rooms: n.rooms, Home: n.home.Dir, Env: env,
		ApprovalTTL: cfg.ApprovalTTL, Log: n.logOf("workers"),
	})
	n.guard = guard.New(guard.Config{
		Files: n.files, Reader: reader, Workers: n.workers,
		Store: n.store, Approvals: n.approvals, Rooms: n.rooms, Bridge: n.bridge, Weave: n.weave, HoldFor: cfg.DeliveryTTL, Log: n.logOf("guard"),
	})
	n.desk = approval.NewDesk(n.approvals, n.weave, n.guard.Decide)
	n.losses = lost.New(lost.Config{
		Store: n.store, Weave: n.weave, Approvals: n.approvals, Bridge: n.bridge, Rooms: n.rooms, AskFor: cfg.DeliveryTTL, Log: n.logOf("lost"),
		Announce: func(tx *store.Tx, it api.InboxItem) { n.inbox.Announce(tx, it) },
	})
	n.inbox = attention.New(attention.Config{
		Store: n.store, Self: self, Peers: n.weave, Desk: n.desk, Rooms: n.rooms, Bridge: n.bridge, Losses: n.losses.Items,
		Tell: n.notifier.Waits, TellMention: n.notifier.Mentioned, Log: n.logOf("inbox"),
	})

	auditor := audit.Observer{Self: self, Peer: n.weave.Peer, Session: n.bridge.Session}
	n.approvals.Observe(auditor.Approval)
	n.weave.OnTrust(auditor.Trust)
	n.weave.OnTrust(n.bridge.Trust.GrantsChanged)
	n.weave.OnRoomTicket(n.rooms.Welcome)
	n.weave.OnUnpair(func(tx *store.Tx, peer api.Peer, by api.NodeRef) error {
		audit.Unpairing(tx, peer, by)
		return errors.Join(n.rooms.Unpaired(tx, peer), n.bridge.Unpaired(tx, peer))
	})

	n.health = n.conditions()
	n.server = server.New(n.life, server.Parts{
		Home: n.home, Store: n.store, Files: n.files, Weave: n.weave, Rooms: n.rooms, Bridge: n.bridge, Engines: n.engines,
		Approvals: n.approvals, Desk: n.desk, Inbox: n.inbox, Guard: n.guard, Workers: n.workers, Metrics: n.metrics, Door: n.door,
		Losses: n.losses, Status: n.statusFor, Down: n.release, Drain: n.drain, Log: n.logOf("http"),
		Doctor: doctor.Doctor{
			Home: n.home, Store: n.store, Weave: n.weave, Bridge: n.bridge, Engines: n.engines, Health: n.health,
			Page: n.started.Page.Bound, Config: cfg, Setup: n.options.engines(),
		},
	})
	return nil
}

func (n *Node) forgetSession(tx *store.Tx, id string) bool {
	return n.guard.ForgetSession(tx, id) && workers.ForgetSession(tx, id) && n.inbox.ForgetSession(tx, id)
}

func (n *Node) needFiles(tx *store.Tx, r files.Ref) files.Need {
	if r.Scope == files.Direct {
		return n.bridge.Direct.NeedFiles(tx, r)
	}
	return n.rooms.NeedFiles(tx, r)
}

func (n *Node) conditions() health.Conditions {
	return health.Conditions{
		{Name: "disk", Check: health.Disk(n.store.Health)},
		{
			Name: "erasing", Private: true, Fix: "wait: it goes on by itself",
			// The store is asked last, because each of the others ends by giving it more to erase.
			Check: health.Erasing(n.bridge.Deleter.Erasing, n.files.Erasing, n.bridge.ErasingCopies, n.bridge.Scrubber.Erasing, n.store.Erasing),
		},
		{Name: "drain", Check: health.Draining(n.bridge.Draining), Private: true, Fix: "wait, or stop it at once with `dshnode down`"},
		{Name: "repair", Check: health.Repaired(n.home.File(home.StoreDir)), Private: true, Fix: "delete that folder"},
		{Name: "listen", Check: n.started.Warnings, Fix: "restart the node with --name and --listen"},
		{Name: "peers", Check: health.Incompatible(n.weave.Peers)},
		{Name: "restore", Check: health.Unconfirmed(n.weave.Peers), Fix: "confirm the peer, or remove it with `dshnode peer remove`"},
		{Name: "lost", Check: health.Suspended(n.weave.Peers), Private: true, Fix: "see `dshnode inbox`, then remove the peer or confirm it"},
		{Name: "notify", Check: n.notifier.Warnings, Private: true, Fix: "try the notify command of config.yaml by hand, with JSON on its stdin"},
		{Name: "version", Check: health.Program(n.options.Executable), Fix: health.FixRestart},
		{Name: "network", Check: n.weave.Warnings, Fix: "see `dshnode peer list` and `dshnode relay`"},
		{Name: "rooms", Check: n.rooms.Warnings, Private: true, Fix: "see `dshnode room list`; queued posts go by themselves when the owner is back"},
	}
}
