package faults

import "slices"

// files checks that each post's files are in its message, and that all who read them got the bytes that were sent.
func (c checker) files() {
	for _, p := range c.Posts {
		m, ok := c.final[p.ID]
		if !ok || len(p.Files) == 0 && len(m.Files) == 0 {
			continue
		}
		if !slices.Equal(p.Files, m.Files) {
			c.add(FileHarmed, "%s was sent with %v, and has %v", p.ID, p.Files, m.Files)
			continue
		}
		readers := []string{c.Owners[m.room]}
		for _, d := range m.Deliveries {
			if c.replies[delivery{p.ID, d.To}] > 0 {
				readers = append(readers, d.To)
			}
		}
		for _, f := range p.Files {
			for _, reader := range readers {
				if !slices.Contains(c.Copies[p.ID], Copy{reader, f.Name, f.SHA256}) {
					c.add(FileHarmed, "%s did not get %s of %s as it was sent", reader, f.Name, p.ID)
				}
			}
		}
	}
	for _, path := range c.Partial {
		c.add(StrayFile, "%s", path)
	}
}
