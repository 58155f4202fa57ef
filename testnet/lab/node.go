package lab

import "dshnode/testnet/procs"

// Node is the dshnode program on a host.
type Node struct {
	*Host
	*procs.Node
	Name string // of both
}

// Up starts a node, named after the host, with this config.yaml.
func (h *Host) Up(config string) *Node {
	h.lab.t.Helper()
	n := procs.New(h.lab.t, procs.Options{Name: h.Name, Dir: h.lab.dir, Config: config, Launch: h.ns.start})
	n.Start()
	return &Node{Host: h, Node: n, Name: h.Name}
}
