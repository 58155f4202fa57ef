package bulk

import (
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"dshnode/weave/wire"
)

const (
	// blockSize bounds a block's body, and also what that expands to.
	blockSize  = 128 << 10
	headerSize = 4 // kind (1), body length (3)

	// minPacked is the size below which a block fits a packet or so anyway.
	minPacked = 1 << 10
	// maxSkipped bounds the blocks that go untried after one that would not shrink.
	maxSkipped = 64
)

// kind says what a block holds. The numbers are on the wire.
type kind byte

const (
	kindPlain  kind = iota + 1
	kindPacked      // one Zstandard frame, which depends on no other
	kindEnd
	kindError // a wire.Error, in place of the end
)

// seal fills in the header of a block, whose body follows the room for that.
func seal(k kind, block []byte) []byte {
	binary.BigEndian.PutUint32(block, uint32(k)<<24|uint32(len(block)-headerSize))
	return block
}

func parseHeader(header []byte) (k kind, size int, err error) {
	k, size = kind(header[0]), int(binary.BigEndian.Uint32(header)&(1<<24-1))
	if k < kindPlain || k > kindError || size > blockSize {
		return 0, 0, fmt.Errorf("%w: a block of kind %d and %d bytes", wire.ErrGarbled, k, size)
	}
	return k, size, nil
}

// packer compresses the blocks that shrink by an eighth. After each that doesn't, it leaves twice as many untried, so
// bytes that are already compressed cost next to nothing, and text after them is still noticed.
type packer struct {
	encoder       *zstd.Encoder // made when first needed
	packed        []byte
	skip, skipped int
}

// pack seals a block of plain bytes, or returns a smaller one for it, which lasts until the next call.
func (p *packer) pack(plain []byte) ([]byte, error) {
	body := plain[headerSize:]
	if len(body) < minPacked || p.skipped < p.skip {
		p.skipped++
		return seal(kindPlain, plain), nil
	}
	if p.encoder == nil {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(blockSize),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
		if err != nil {
			return nil, err
		}
		p.encoder, p.packed = encoder, make([]byte, headerSize)
	}
	p.packed = p.encoder.EncodeAll(body, p.packed[:headerSize])
	if len(p.packed) > len(plain)-len(body)/8 {
		p.skip, p.skipped = min(max(2*p.skip, 1), maxSkipped), 0
		return seal(kindPlain, plain), nil
	}
	p.skip = 0
	return seal(kindPacked, p.packed), nil
}

// unpacker expands blocks, to no more than blockSize.
type unpacker struct {
	decoder *zstd.Decoder // made when first needed; it starts no goroutine, and so needs no closing
	plain   []byte
}

// unpack's result lasts until the next call.
func (u *unpacker) unpack(body []byte) ([]byte, error) {
	if u.decoder == nil {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(blockSize), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		u.decoder, u.plain = decoder, make([]byte, 0, blockSize)
	}
	plain, err := u.decoder.DecodeAll(body, u.plain)
	if err != nil {
		return nil, fmt.Errorf("%w: a compressed block: %w", wire.ErrGarbled, err)
	}
	return plain, nil
}
