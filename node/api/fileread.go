package api

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

// Checked returns a reader of r that fails with Corrupt unless r gives exactly the file. It holds back the last of wrong
// bytes, so they never pass for the whole.
func (f File) Checked(r io.Reader) io.Reader {
	return &checkedReader{file: f, r: r, sum: sha256.New()}
}

type checkedReader struct {
	file File
	r    io.Reader
	sum  hash.Hash
	read int64
}

func (c *checkedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.sum.Write(p[:n])
	c.read += int64(n)
	ended := c.read >= c.file.Size || errors.Is(err, io.EOF)
	if ended && (c.read != c.file.Size || hex.EncodeToString(c.sum.Sum(nil)) != c.file.SHA256) {
		return 0, Errorf(Corrupt, "the file %q is damaged: it does not match its size and digest", c.file.Name)
	}
	return n, err
}
