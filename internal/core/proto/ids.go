package proto

// journalMark is the first hex digit of a journal's id, and of no daemon's.
const journalMark = 0xd

// Durable reports whether an id is a journal's: that of an owner that outlives its daemons.
func (id NodeID) Durable() bool { return id>>60 == journalMark }

// JournalID makes a journal's id of a random number.
func JournalID(random uint64) NodeID { return NodeID(journalMark<<60 | random>>4) }

// These bits of a GroupID say that it names a backlog, and that the backlog is assorted.
const (
	BacklogBit  GroupID = 1 << 62
	AssortedBit GroupID = 1 << 61
)

// IsBacklog reports whether the id names a backlog and not a group. Zero is the plain backlog.
func (id GroupID) IsBacklog() bool { return id == 0 || id&BacklogBit != 0 }

// IsAssorted reports whether the id names a backlog whose tasks are of different kinds.
func (id GroupID) IsAssorted() bool { return id&AssortedBit != 0 }
