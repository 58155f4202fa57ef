package store

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkOpen opens a store that was closed cleanly, and reads its newest row.
func BenchmarkOpen(b *testing.B) {
	for _, megabytes := range []uint64{60, 600} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			const rowsInMegabyte = 2000
			o, row := Options{Dir: b.TempDir()}, strings.Repeat("x", 480)
			s := open(b, o)
			for m := range megabytes {
				must(b, s.Update(func(tx *Tx) error {
					for i := range uint64(rowsInMegabyte) {
						tx.Put(table.Num(m*rowsInMegabyte+i), row)
					}
					return nil
				}))
			}
			must(b, s.Close())
			for b.Loop() {
				s, err := Open(o)
				must(b, err)
				must(b, s.View(func(tx *Tx) error {
					if !tx.Has(table.Num(megabytes*rowsInMegabyte - 1)) {
						b.Error("the newest row is missing")
					}
					return nil
				}))
				b.StopTimer()
				must(b, s.Close())
				b.StartTimer()
			}
			b.ReportMetric(float64(len(filesIn(o.Dir, "*.sst"))), "tables")
		})
	}
}
