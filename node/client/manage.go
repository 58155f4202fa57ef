package client

// On returns a client whose calls this node has a peer run, which needs the grant manage there.
// With no peer it returns c.
func (c *Client) On(peer string) *Client {
	if peer == "" {
		return c
	}
	return &Client{transport: c.transport, header: c.header, shell: c.shell, on: peer}
}
