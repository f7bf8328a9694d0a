package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/harrier-sched/harrier/internal/job"
)

// Key is the cluster's token, as the key of proofs that any daemon can make or check, and no tenant can.
type Key string

const proofBytes = 16

func (k Key) prove(parts ...string) string {
	mac := hmac.New(sha256.New, []byte(k))
	for _, part := range parts {
		mac.Write(append(binary.AppendUvarint(nil, uint64(len(part))), part...))
	}
	return hex.EncodeToString(mac.Sum(nil)[:proofBytes])
}

// TaskToken is a second secret of a tenant's token, for those who act on its behalf and have never seen the first.
func (k Key) TaskToken(id string) string { return secretPrefix + "task-" + k.prove("token", id) }

// ProofOfJob shows that an id is that of a tenant's job, when the job's scheduler can no longer be asked.
func (k Key) ProofOfJob(tenant, id string) string { return k.prove("job", tenant, id) }

// ProofOfMade shows that a tenant's task has made some blobs. If those include values, the task may run again,
// so it also covers the files that the task was sent.
func (k Key) ProofOfMade(tenant string, made *job.Made, task *job.Task) string {
	var files, values, sent []byte
	if made.Files != nil {
		files = appendBlob(nil, *made.Files)
	}
	for _, value := range made.Values {
		values = appendBlob(values, value.Blob)
	}
	if len(made.Values) > 0 && task.Overrides != nil {
		for _, manifest := range task.Overrides.Send {
			sent = appendBlob(sent, manifest)
		}
	}
	return k.prove("made", tenant, string(files), string(values), string(sent))
}

func appendBlob(to []byte, blob job.Blob) []byte {
	return binary.AppendVarint(append(to, blob.Ref[:]...), blob.Size)
}

// Same compares a proof with the right one, in a time that does not tell where they differ.
func Same(proof, right string) bool { return hmac.Equal([]byte(proof), []byte(right)) }
