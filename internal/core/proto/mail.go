package proto

const (
	// MessageBytes is the size from which a message takes no further task or outcome.
	MessageBytes = 4 << 20
	// GossipBytes is how much of a gossiped value a list may fill.
	GossipBytes = 900
)

// Message is a pointer to one of the structs in messages.go that nodes send each other.
type Message interface {
	MarshalMsg([]byte) ([]byte, error)
	UnmarshalMsg([]byte) ([]byte, error)
}

// Envelope is a message on its way.
type Envelope struct {
	To      NodeID
	Message Message
}

// Mail is the part of an outbox that has the messages, in the order in which to send them.
type Mail struct{ Sends []Envelope }

// Send adds a message.
func (m *Mail) Send(to NodeID, message Message) { m.Sends = append(m.Sends, Envelope{to, message}) }
