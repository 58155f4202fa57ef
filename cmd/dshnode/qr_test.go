package main

import (
	"image"
	"image/draw"
	"strings"
	"testing"

	scanner "github.com/piglig/go-qr"

	"dshnode/testnet/must"
)

// photograph paints what a dark terminal shows.
func photograph(rows []text) image.Image {
	const module = 6 // pixels
	picture := image.NewGray(image.Rect(0, 0, len([]rune(rows[0].plain()))*module, 2*len(rows)*module))
	for y, row := range rows {
		for x, block := range []rune(row.plain()) {
			for half, inked := range []string{"█▀", "█▄"} {
				if strings.ContainsRune(inked, block) {
					draw.Draw(picture, image.Rect(0, 0, module, module).Add(image.Pt(x, 2*y+half).Mul(module)), image.White, image.Point{}, draw.Src)
				}
			}
		}
	}
	return picture
}

func TestAnotherLibraryReadsTheQRCode(t *testing.T) {
	for _, host := range []string{"a.test", "workstation.tail0a1b2c.ts.net:8443", strings.Repeat("xn--r8jz45g.", 20) + "test"} {
		address := "https://" + host + "/enter?code=MFRGGZDFMZTWQ2LKNNWG23TPOA"
		rows := must.Get(qrCode(address))(t)
		if got, err := scanner.Decode(photograph(rows)); err != nil || got != address {
			t.Errorf("%s was read as %q, %v", address, got, err)
		}
		if rows[0].width() > 80 {
			t.Errorf("the code of %s is %d columns wide", address, rows[0].width())
		}
	}
}
