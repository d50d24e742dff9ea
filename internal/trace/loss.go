package trace

// LostByCause adds up the loss that the inputs' notes have told of so far. It is less
// than [Reader.Lost] where an input gives no causes.
func (r *Reader) LostByCause() map[string]uint64 {
	byCause := map[string]uint64{}
	for _, in := range r.Inputs {
		for cause, count := range in.Noted {
			byCause[cause] += count
		}
	}
	return byCause
}
