// Package session decides what happens when a link or a daemon is lost, and holds the times that go
// with that. It is pure: the daemons, the client and the simulator's fault seeds all carry out the
// same decisions.
//
// Between daemons, [Links] says which link is current, and so whose attempts are adopted. A [Gate]
// holds back what the owner of the durable jobs says until the journal has it. A [Fetch] says
// whom a worker asks next for a file or a value.
//
// In a client, a [Reading] says how to go on with a job whose results have stopped coming, and a
// [Backup] is what the job takes to another scheduler. A [Contact] and a [Search] say which
// scheduler that is, and [Persistence] how long to keep trying.
package session
