package wire

import (
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

//msgp:ignore Message Request JobRequest Reply JobPrefix

// Version is the protocol's. Both ends of a link must have the same.
const Version = 2

// The size of a frame's length, and the most that it may count.
const (
	HeaderSize = 4
	MaxFrame   = 64 << 20
)

// Message is a pointer to a message of the shells or of the cores.
type Message = proto.Message

// Request is a client's message that gets a Reply. Each embeds its Ref as its first field.
type Request interface {
	Message
	Number() Ref
	SetNumber(Ref)
}

// JobRequest is a Request that only the owner of its job can answer.
type JobRequest interface {
	Request
	Job() string
}

// Reply answers the Request with the same Ref.
type Reply Request

// The kinds from firstRequest on are requests. Kind 0 is the heartbeat.
const (
	firstToClient = 64
	firstRequest  = 128

	kindOfUnknownRequest = firstRequest
)

// types is indexed by kind, so its order is part of the protocol. A new type goes last in its group, and one that has gone leaves nil.
var types = [256]Message{
	1: &Hello{}, &Welcome{}, &Rouse{}, &Describe{}, &Leave{}, &Description{},
	&Chunk{}, &ChunkAck{}, nil, nil, nil, &Part{}, &Seal{}, &Release{}, &Credit{},
	&proto.Probe{}, &proto.Grant{}, &proto.Cancel{}, &proto.Stop{}, &proto.Report{}, &proto.WorkerStatus{},
	&proto.Refusal{}, &proto.Steal{}, &proto.Moved{},
	&proto.Demand{}, &proto.Placed{}, &proto.Place{}, &proto.Vacancy{}, &proto.LongLoad{}, &proto.Settled{}, &proto.Withhold{},
	&proto.Planned{}, &proto.Supersede{}, &proto.Cleared{}, &proto.Superseded{}, &Leftover{}, &AwaitHeir{}, &AwaitingHeir{},
	&proto.Locate{}, &proto.Located{}, &proto.Fetched{}, &proto.Free{}, &Received{}, &proto.Discard{}, &Share{},
	&proto.Hold{}, &proto.Held{}, &proto.Run{},
	&Parting{}, &Parted{},

	firstToClient: &News{}, &Results{}, &Memo{}, &Failed{}, &Referral{}, &Done{}, &Accepted{}, &JobStatus{}, &Explanation{},
	&TaskList{}, &Glimpse{}, &JobList{}, &Stats{}, &PeerList{}, &KeyVerdict{}, &WorkerList{}, &Roster{}, &RosterChanges{}, &Presence{},
	&RetryPlan{}, &Following{}, &Traded{}, &FoundValue{},
	&Reconciled{}, &Config{},
	&LeaseState{}, &Added{},
	&TokenChanged{}, &TokenList{}, &Provided{},

	kindOfUnknownRequest: &UnknownRequest{}, &Submit{}, &Move{}, &Add{}, &Follow{}, &GetStatus{}, &Cancel{}, &CancelTask{}, &Explain{},
	&ListTasks{}, &GetTask{}, &Peek{}, &Retry{}, &ListJobs{}, &GetStats{}, &ListPeers{}, &ClaimKey{},
	&ListWorkers{}, &WatchWorkers{}, &Drain{}, &Enquire{}, &Inherit{}, &Trade{}, &FindValue{}, &ReleaseValues{}, &Keep{},
	&Reconcile{}, &GetConfig{}, &SetConfig{}, &AwaitEnd{},
	&WatchLease{}, &RenewLease{},
	&CreateToken{}, &RevokeToken{}, &ListTokens{},
	&Provide{},
}

var kinds = func() map[reflect.Type]byte {
	kinds := map[reflect.Type]byte{}
	for kind, m := range types {
		if m != nil {
			kinds[reflect.TypeOf(m)] = byte(kind)
		}
	}
	return kinds
}()

// AppendHeartbeat appends a frame that says that its sender lives, and whether it now rests.
func AppendHeartbeat(buf []byte, rest bool) []byte {
	if rest {
		return append(buf, 0, 0, 0, 2, 0, 1)
	}
	return append(buf, 0, 0, 0, 1, 0)
}

// Heartbeat reports whether what follows a header is one, and whether its sender now rests.
func Heartbeat(frame []byte) (is, rests bool) {
	return frame[0] == 0, frame[0] == 0 && len(frame) > 1 && frame[1] == 1
}

// Append appends a message's frame.
func Append(buf []byte, m Message) ([]byte, error) {
	start, kind := len(buf), kinds[reflect.TypeOf(m)]
	if kind == 0 {
		return buf, fmt.Errorf("a %T has no kind on the wire; add it to wire.types", m)
	}
	framed, err := m.MarshalMsg(append(buf, 0, 0, 0, 0, kind))
	if err != nil {
		return buf, fmt.Errorf("encoding a %T: %w", m, err)
	}
	size := len(framed) - start - HeaderSize
	if size > MaxFrame {
		return buf, fmt.Errorf("a %T of %d bytes is over the limit of 64 MiB for a frame", m, size)
	}
	binary.BigEndian.PutUint32(framed[start:], uint32(size))
	return framed, nil
}

// Size reads a header.
func Size(header []byte) (int, error) {
	size := binary.BigEndian.Uint32(header)
	if size == 0 || size > MaxFrame {
		return 0, fmt.Errorf("garbage on the link: a frame of %d bytes, where 1 byte to 64 MiB is allowed", size)
	}
	return int(size), nil
}

// Decode reads what follows a header. The message points into frame. It is nil for a heartbeat
// and for a kind that only a later release knows, unless that is a request.
func Decode(frame []byte) (Message, error) {
	kind, body := int(frame[0]), frame[1:]
	if types[kind] == nil {
		if kind < firstRequest {
			return nil, nil
		}
		kind = kindOfUnknownRequest
	}
	m := blank(kind)
	if _, err := m.UnmarshalMsg(body); err != nil {
		return nil, fmt.Errorf("garbage on the link: in a %T: %w", m, err)
	}
	return m, nil
}
