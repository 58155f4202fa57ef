package node

import (
	"context"
	"net/http"

	"dshnode/node/api"
	"dshnode/node/web"
	"dshnode/node/web/door"
)

// openDoor binds the page's address, and returns what to remember if the start succeeds.
func (n *Node) openDoor(listen string, last door.State) (_ door.State, err error) {
	if n.door, err = door.Open(listen, last, n.weave.Self().ID); n.door == nil {
		return door.State{Listen: door.Off}, err
	}
	n.onClose(func() error { n.door.Close(); return nil })
	return n.door.State(), nil
}

// servePage gives the page the person's rights: the door lets nobody else in.
func (n *Node) servePage(ctx context.Context) {
	if n.door == nil {
		return
	}
	person := n.Client("")
	defer person.Close()
	n.door.Serve(ctx, web.New(person), n.logOf("page"))
}

func (n *Node) newPageAddress(c *call) (any, error) {
	if n.door == nil {
		return nil, api.Errorf(api.Conflict, "the page is off; turn it on with `dshnode down`, then `dshnode up --http 127.0.0.1:0`")
	}
	c.status = http.StatusCreated
	return n.door.NewAddress(), nil
}
