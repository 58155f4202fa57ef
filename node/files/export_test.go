package files

// SetFree replaces the question to the disk.
func (s *Store) SetFree(free func(dir string) (uint64, error)) { s.free = free }
