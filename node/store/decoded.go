package store

import (
	"reflect"
	"sync/atomic"
)

// row is a stored value that versions keeps in memory. A nil raw means that there is no such row.
type row struct {
	raw     []byte
	since   uint64              // it is the same from this version to the newest
	decoded atomic.Pointer[any] // what it was last read as, if that can be shared
}

// shareable reports whether a copy of v has nothing that can be changed in common with v.
func shareable(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if !shareable(v.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return v.IsNil()
	default:
		return v.Kind() != reflect.Array
	}
}
