package store

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/harrier-sched/harrier/internal/job"
)

// Name says which blob of which holder.
type Name struct{ Holder, Blob string }

func (n Name) String() string { return n.Holder + "/" + n.Blob }

// Names become paths, so they have no dot or slash.
var validPart = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,127}$`)

func checkParts(parts ...string) error {
	for _, part := range parts {
		if !validPart.MatchString(part) {
			return job.Errorf(job.Invalid, "%.100q cannot be part of a blob's name", part)
		}
	}
	return nil
}

// OutputOf names what one attempt of a job's task has written to a stream.
func OutputOf(jobID string, index, attempt int, stream job.Stream) Name {
	return Name{jobID, fmt.Sprintf("%d-%d-%d", index, attempt, stream)}
}

// CutMarkOf names an empty blob which says that an attempt's output was finished without its worker, and so may lack its end.
func CutMarkOf(jobID string, index, attempt int) Name {
	return Name{jobID, fmt.Sprintf("%d-%d-cut", index, attempt)}
}

// BlobIn names a blob that a holder has by its content.
func BlobIn(holder string, ref Ref) Name { return Name{holder, blobPrefix + ref.String()} }

const blobPrefix = "blob-"

// ParseOutput is the inverse of OutputOf, for a name's Blob.
func ParseOutput(blob string) (index, attempt int, stream job.Stream, ok bool) {
	_, err := fmt.Sscanf(blob, "%d-%d-%d", &index, &attempt, &stream)
	return index, attempt, stream, err == nil && OutputOf("", index, attempt, stream).Blob == blob
}

// Ref is the SHA-256 of a finished blob.
type Ref = job.Ref

// Info is how a blob stands.
type Info struct {
	Size int64
	Ref  Ref // zero while it grows
}

// Finished reports whether it will never change.
func (i Info) Finished() bool { return i.Ref != Ref{} }

func (i Info) blob() job.Blob { return job.Blob{Ref: i.Ref, Size: i.Size} }

// Entry is a blob in a list of its holder's.
type Entry struct {
	Blob string
	Info
}

// InfoOf is that of a finished blob with the given bytes.
func InfoOf(data []byte) Info { return Info{Size: int64(len(data)), Ref: sha256.Sum256(data)} }
