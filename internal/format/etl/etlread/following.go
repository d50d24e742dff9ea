package etlread

// Following returns the record after the last one read, if that is in the same buffer.
func (f *File) Following() []byte {
	if f.current == nil {
		return nil
	}
	return f.current.record(f.current.next)
}

// Following is File's.
func (s *Stream) Following() []byte { return s.record(s.next) }

func (b *buffer) record(i int) []byte {
	if i >= len(b.places) {
		return nil
	}
	return b.body[b.places[i].start:b.places[i].end]
}
