package lab_test

import (
	"testing"

	"dshnode/node/api"
	"dshnode/testnet/lab"
	"dshnode/testnet/rig"
)

func TestMain(m *testing.M) {
	rig.Isolate()
	m.Run()
}

func TestALaptopThatMovesCallsItsServer(t *testing.T) {
	l := lab.New(t)
	vps := l.Network(lab.Public).Host("vps").Up("")
	laptop := l.Network(lab.NAT).Host("laptop").Up("")
	vps.Pair(laptop)
	f := laptop.Drop(lab.Both, lab.All)
	laptop.AwaitPeer(vps, api.Offline, "")
	t.Log(f.Dropped())
	f.End()
	laptop.Move(l.Network(lab.RandomNAT))
	laptop.AwaitPeer(vps, api.Online, "quic")
	t.Log(laptop.Sent())
}
