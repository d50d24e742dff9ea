package etl

// A StackWalk record of 64 bits has its event's stamp, process and thread, and then the frames.
const (
	stackWalkVersion, stackWalkOpcode, stackWalkGroup = 2, 32, 0x18

	stackWalkFramesAt = 16
)

// StackWalkSize is that of the record for frames of 8 bytes each.
func StackWalkSize(frames []byte) int { return perfInfoSize + stackWalkFramesAt + len(frames) }

// AppendStackWalk appends the record that gives a stack to the event before it.
func AppendStackWalk(dst []byte, stamp int64, pid, tid uint32, frames []byte) []byte {
	dst = le.AppendUint16(append(dst, stackWalkVersion, 0, typePerfInfo64, typedMarker), uint16(StackWalkSize(frames)))
	dst = le.AppendUint64(le.AppendUint64(append(dst, stackWalkOpcode, stackWalkGroup), uint64(stamp)), uint64(stamp))
	return append(le.AppendUint32(le.AppendUint32(dst, pid), tid), frames...)
}

// StackWalkPayload takes nil, and returns it for any other record.
func StackWalkPayload(record []byte) []byte {
	if len(record) < 8 || record[6] != stackWalkOpcode || record[7] != stackWalkGroup || record[3] != typedMarker {
		return nil
	}
	if t := headerTypes[record[2]]; t.kind == Kernel && t.pointerSize == 8 && len(record) >= int(t.size)+stackWalkFramesAt {
		return record[t.size:]
	}
	return nil
}
