package tensorboard

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of TensorBoard's event.proto and summary.proto.
const (
	eventWallTime    = 1
	eventStep        = 2
	eventFileVersion = 3
	eventSummary     = 5
	eventSessionLog  = 7
	summaryValue     = 1
	valueTag         = 1
	valueSimple      = 2
	sessionStatus    = 1
)

const (
	fileVersion  = "brain.Event:2" // from version 2 on, a session's start discards the points of later steps
	sessionStart = 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func maskedCRC(data []byte) uint32 {
	crc := crc32.Checksum(data, castagnoli)
	return (crc>>15 | crc<<17) + 0xa282ead8
}

func appendBytes(out []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(out, field, protowire.BytesType), value)
}

func appendVarint(out []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, field, protowire.VarintType), value)
}

// appendEvent appends the record of an Event that has one field besides its time and step.
func appendEvent(out []byte, step int64, field protowire.Number, value []byte) []byte {
	seconds := float64(time.Now().UnixMicro()) / 1e6
	event := protowire.AppendFixed64(protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type), math.Float64bits(seconds))
	event = appendBytes(appendVarint(event, eventStep, uint64(step)), field, value)

	out = binary.LittleEndian.AppendUint64(out, uint64(len(event)))
	out = binary.LittleEndian.AppendUint32(out, maskedCRC(out[len(out)-8:]))
	return binary.LittleEndian.AppendUint32(append(out, event...), maskedCRC(event))
}

// A summary is an encoded Summary message.
type summary []byte

// add leaves out a value that is not finite.
func (s *summary) add(tag string, value float64) {
	if !(math.Abs(value) <= math.MaxFloat32) {
		return
	}
	scalar := protowire.AppendTag(appendBytes(nil, valueTag, []byte(tag)), valueSimple, protowire.Fixed32Type)
	*s = appendBytes(*s, summaryValue, protowire.AppendFixed32(scalar, math.Float32bits(float32(value))))
}
