package export

import "github.com/etw/etw/internal/schema/decode"

// AppendFields appends the object that JSON has under "fields".
func (j *JSON) AppendFields(dst []byte, values []decode.Value) []byte {
	return j.appendList(dst, values, true)
}
