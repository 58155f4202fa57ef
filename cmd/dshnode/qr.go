package main

import (
	"fmt"
	"strings"

	"rsc.io/qr"
)

// quietZone is the light border that a scanner needs, in modules.
const quietZone = 4

// qrCode draws a text as a QR code, two modules to a character. The ink is the light ones, which suits a
// dark terminal even with no colours; with them, it suits any.
func qrCode(content string) (rows []text, _ error) {
	code, err := qr.Encode(content, qr.L) // a screen has no smudges
	if err != nil {
		return nil, fmt.Errorf("draw the QR code: %w", err)
	}
	const whiteInk, blackPaper = 97, 40
	blocks := map[[2]bool]rune{{false, false}: '█', {true, false}: '▄', {false, true}: '▀', {true, true}: ' '} // by which halves are dark
	end := code.Size + quietZone
	for y := -quietZone; y < end; y += 2 {
		var row strings.Builder
		for x := -quietZone; x < end; x++ {
			row.WriteRune(blocks[[2]bool{code.Black(x, y), code.Black(x, y+1)}])
		}
		rows = append(rows, paint(blackPaper, paint(whiteInk, row.String())))
	}
	return rows, nil
}
