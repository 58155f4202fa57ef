package backup

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/v1"

	"dshnode/node/api"
	"dshnode/node/usertext"
)

// Sink takes what a backup holds. It may keep the slices.
type Sink interface {
	Row(key, value []byte) error
	// File begins a file, whose path is relative to the home. Chunk adds to the last one.
	File(path string, mode fs.FileMode) error
	Chunk(data []byte) error
}

type discard struct{}

func (discard) Row(_, _ []byte) error          { return nil }
func (discard) File(string, fs.FileMode) error { return nil }
func (discard) Chunk([]byte) error             { return nil }

// Check reads a backup to its end, and keeps only the manifest.
func Check(r io.Reader) (Manifest, error) { return Read(r, discard{}) }

// Read gives a backup to a sink. Damage may show only at the end, so Check it first.
func Read(r io.Reader, into Sink) (m Manifest, err error) {
	in, err := unpack(r)
	if err != nil {
		return m, err
	}
	first, err := next(in)
	if err != nil {
		return m, err
	}
	if first.kind != kindManifest || json.Unmarshal(first.data, &m) != nil {
		return m, errDamaged(errors.New("it has no manifest"))
	}
	var inFile, hasKey bool
	for {
		rec, err := next(in)
		switch {
		case err != nil:
		case rec.kind == kindRow:
			err = into.Row(rec.name, rec.data)
		case rec.kind == kindFile && kept(string(rec.name)):
			inFile, hasKey, err = true, hasKey || string(rec.name) == keyFile, into.File(string(rec.name), 0o600)
		case rec.kind == kindProgram && kept(string(rec.name)):
			inFile, hasKey, err = true, hasKey || string(rec.name) == keyFile, into.File(string(rec.name), 0o700)
		case rec.kind == kindChunk && inFile:
			err = into.Chunk(rec.data)
		case rec.kind == kindEnd:
			return m, finish(in, hasKey)
		default:
			err = errDamaged(fmt.Errorf("the record %q does not belong in a backup", usertext.Excerpt(string(rec.name), api.MaxName)))
		}
		if err != nil {
			return m, err
		}
	}
}

// finish reads past the end mark, which is when gzip compares its checksum.
func finish(in *bufio.Reader, hasKey bool) error {
	switch _, err := in.ReadByte(); {
	case err == nil:
		return errDamaged(errors.New("it goes on after its end"))
	case !errors.Is(err, io.EOF):
		return errDamaged(err)
	case !hasKey:
		return errDamaged(errors.New("it has no key"))
	}
	return nil
}

func unpack(r io.Reader) (*bufio.Reader, error) {
	packed := bufio.NewReader(r)
	line, err := packed.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	number, ours := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), magic)
	switch found, _ := strconv.Atoi(number); {
	case ours && found > Format:
		return nil, api.Errorf(api.Incompatible, "the backup has format %d and this dshnode reads up to format %d; upgrade dshnode", found, Format)
	case !ours || found < 1:
		return nil, api.Errorf(api.Invalid, "the file is not a backup, or its start is damaged; name one that `dshnode backup` wrote")
	}
	zip, err := gzip.NewReader(packed)
	if err != nil {
		return nil, errDamaged(err)
	}
	return bufio.NewReader(zip), nil
}

type record struct {
	kind       byte
	name, data []byte
}

func next(in *bufio.Reader) (rec record, err error) {
	if rec.kind, err = in.ReadByte(); err != nil {
		return rec, errDamaged(err)
	}
	for _, field := range []*[]byte{&rec.name, &rec.data} {
		size, err := binary.ReadUvarint(in)
		if err == nil && size > maxField {
			err = errors.New("a record is too long")
		}
		if err == nil {
			*field = make([]byte, size)
			_, err = io.ReadFull(in, *field)
		}
		if err != nil {
			return rec, errDamaged(err)
		}
	}
	return rec, nil
}

func errDamaged(why error) error {
	return api.Errorf(api.Corrupt, "the backup is damaged or cut short (%v); use another copy", why)
}
