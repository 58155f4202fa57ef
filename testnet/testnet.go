// Package testnet runs clusters of real nodes in one process, on loopback.
//
//	net, err := testnet.Start(ctx, testnet.Options{Dir: dir}, testnet.Named("alder", "birch")...)
//	defer net.Close()
//	alder, birch := net.Nodes[0], net.Nodes[1]
//	err = alder.Pair(ctx, birch, api.GrantWake)
//	room, err := alder.Client.CreateRoom(ctx, "release")
//
// Nothing is faked: each node has its own home, store, key and socket, and the command line can be
// pointed at any of them. It never imports testing, so programs can use it too.
package testnet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/rs/zerolog"

	"dshnode/engine"
	"dshnode/node/api"
)

// Options is what a cluster's nodes have in common.
type Options struct {
	Dir     string // each node's home is the folder of its name in here
	Version string
	Log     zerolog.Logger
}

// Spec describes one node.
type Spec struct {
	Name    string
	Config  string          // the text of its config.yaml
	Engines []engine.Engine // beside exec, or in its place if one has that id
	// Env and Executable are as in node.Options: the agents' environment, and the dshnode program.
	Env        []string
	Executable string
}

// Named returns the specs of nodes that have only names.
func Named(names ...string) []Spec {
	specs := make([]Spec, len(names))
	for i, name := range names {
		specs[i].Name = name
	}
	return specs
}

// Net is a cluster.
type Net struct {
	Nodes []*Node // in the order of their specs
}

// Start starts a node for each spec. None is paired yet.
func Start(ctx context.Context, o Options, specs ...Spec) (*Net, error) {
	if o.Dir == "" {
		return nil, api.Errorf(api.Invalid, "the cluster has no folder; set Options.Dir")
	}
	net := &Net{}
	for _, spec := range specs {
		if !filepath.IsLocal(spec.Name) {
			return nil, errors.Join(api.Errorf(api.Invalid, "%q can't name a node's folder", spec.Name), net.Close())
		}
		n, err := newNode(ctx, o, spec)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("start %s: %w", spec.Name, err), net.Close())
		}
		net.Nodes = append(net.Nodes, n)
	}
	return net, nil
}

// PairAll pairs every node with every other. Each side gives the other these grants.
func (net *Net) PairAll(ctx context.Context, grants ...api.Grant) error {
	for i, a := range net.Nodes {
		for _, b := range net.Nodes[i+1:] {
			if err := a.Pair(ctx, b, grants...); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close stops every node. Their homes stay.
func (net *Net) Close() error {
	errs := make([]error, len(net.Nodes))
	var wg sync.WaitGroup
	for i, n := range net.Nodes {
		wg.Go(func() { errs[i] = n.Stop() })
	}
	wg.Wait()
	return errors.Join(errs...)
}
