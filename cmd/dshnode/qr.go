package main

import (
	"fmt"
	"strings"

	"github.com/yeqown/go-qrcode/v2"
)

// quietZone is the light border that a scanner needs, in modules.
const quietZone = 4

// qrCode draws a text as a QR code, two modules to a character. The ink is the light ones, which suits a
// dark terminal even with no colours; with them, it suits any.
func qrCode(content string) (rows []text, _ error) {
	var modules qrModules
	code, err := qrcode.NewWith(content, qrcode.WithErrorCorrectionLevel(qrcode.ErrorCorrectionLow)) // a screen has no smudges
	if err == nil {
		err = code.Save(&modules)
	}
	if err != nil {
		return nil, fmt.Errorf("draw the QR code: %w", err)
	}
	const whiteInk, blackPaper = 97, 40
	blocks, end := []rune("█▄▀ "), len(modules)+quietZone
	for y := -quietZone; y < end; y += 2 {
		var row strings.Builder
		for x := -quietZone; x < end; x++ {
			row.WriteRune(blocks[modules.dark(x, y)+2*modules.dark(x, y+1)])
		}
		rows = append(rows, paint(blackPaper, paint(whiteInk, row.String())))
	}
	return rows, nil
}

// qrModules is a qrcode.Writer that keeps the code's rows.
type qrModules [][]bool

func (m *qrModules) Write(code qrcode.Matrix) error { *m = code.Bitmap(); return nil }
func (m *qrModules) Close() error                   { return nil }

// dark is 1 for a dark module, and 0 for a light one or the border.
func (m *qrModules) dark(x, y int) int {
	if rows := *m; min(x, y) >= 0 && max(x, y) < len(rows) && rows[y][x] {
		return 1
	}
	return 0
}
