package room

import (
	"slices"
	"sync"
)

// ranking keeps the first of all the items that it is given, within a count and acrossBytes. What it keeps has no
// hole, and does not depend on the order in which they came.
type ranking[T any] struct {
	limit int
	order func(a, b T) int
	size  func(T) int

	mu   sync.Mutex
	kept []T
	cut  *T // the first that did not fit
}

// add takes a run of items that are in order, and reports whether any that follow them could still be kept.
func (r *ranking[T]) add(items []T) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	fits := func(item T) bool { return r.cut == nil || r.order(item, *r.cut) < 0 }
	for _, item := range items {
		if fits(item) {
			r.kept = append(r.kept, item)
		}
	}
	slices.SortStableFunc(r.kept, r.order)
	size := 0
	for i, item := range r.kept {
		if size += r.size(item); i == r.limit || size > acrossBytes {
			r.cut, r.kept = &item, slices.Delete(r.kept, i, len(r.kept))
			break
		}
	}
	return len(items) == 0 || fits(items[len(items)-1])
}

func (r *ranking[T]) all() []T { return append([]T{}, r.kept...) }
