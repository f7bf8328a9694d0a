package access

import (
	"reflect"

	"github.com/harrier-sched/harrier/internal/wire"
)

// Level is the least that a token must be allowed. Whatever it allows, a tenant's token reaches only that tenant's jobs and blobs.
type Level uint8

// The levels. What has no rule is refused as if it were Cluster.
const (
	NoRule  Level = iota
	Cluster       // only the cluster's own token
	Write         // any that is not read only
	Read          // any token
	Public        // no token is needed
)

// OfMessage is the rule of a message from a client.
func OfMessage(m wire.Message) Level { return messages[reflect.TypeOf(m)] }

// OfRoute is the rule of an HTTP route, whose path is written as in openapi.json.
func OfRoute(method, path string) Level { return routes[method+" "+path] }

var messages = map[reflect.Type]Level{
	reflect.TypeFor[*wire.Submit]():        Write,
	reflect.TypeFor[*wire.Move]():          Write,
	reflect.TypeFor[*wire.Part]():          Write,
	reflect.TypeFor[*wire.Add]():           Write,
	reflect.TypeFor[*wire.Seal]():          Write,
	reflect.TypeFor[*wire.Keep]():          Write,
	reflect.TypeFor[*wire.Received]():      Write,
	reflect.TypeFor[*wire.ChunkAck]():      Write,
	reflect.TypeFor[*wire.ReleaseValues](): Write,
	reflect.TypeFor[*wire.Cancel]():        Write,
	reflect.TypeFor[*wire.CancelTask]():    Write,
	reflect.TypeFor[*wire.RenewLease]():    Write,
	reflect.TypeFor[*wire.Retry]():         Read, // for a dry run; any other is Write

	reflect.TypeFor[*wire.Follow]():         Read,
	reflect.TypeFor[*wire.Credit]():         Read,
	reflect.TypeFor[*wire.Release]():        Read,
	reflect.TypeFor[*wire.GetStatus]():      Read,
	reflect.TypeFor[*wire.AwaitEnd]():       Read,
	reflect.TypeFor[*wire.WatchLease]():     Read,
	reflect.TypeFor[*wire.Explain]():        Read,
	reflect.TypeFor[*wire.ListTasks]():      Read,
	reflect.TypeFor[*wire.GetTask]():        Read,
	reflect.TypeFor[*wire.Peek]():           Read,
	reflect.TypeFor[*wire.FindValue]():      Read,
	reflect.TypeFor[*wire.ListJobs]():       Read,
	reflect.TypeFor[*wire.GetStats]():       Read, // sums, with no names
	reflect.TypeFor[*wire.ListPeers]():      Read,
	reflect.TypeFor[*wire.ListWorkers]():    Read,
	reflect.TypeFor[*wire.WatchWorkers]():   Read,
	reflect.TypeFor[*wire.UnknownRequest](): Read,

	reflect.TypeFor[*wire.Provide]():     Cluster,
	reflect.TypeFor[*wire.Drain]():       Cluster,
	reflect.TypeFor[*wire.Enquire]():     Cluster, // the scheduler dials the address in it, with the cluster's token
	reflect.TypeFor[*wire.ClaimKey]():    Cluster,
	reflect.TypeFor[*wire.Inherit]():     Cluster,
	reflect.TypeFor[*wire.Trade]():       Cluster,
	reflect.TypeFor[*wire.Reconcile]():   Cluster,
	reflect.TypeFor[*wire.GetConfig]():   Cluster, // it names the other tenants
	reflect.TypeFor[*wire.SetConfig]():   Cluster,
	reflect.TypeFor[*wire.CreateToken](): Cluster,
	reflect.TypeFor[*wire.RevokeToken](): Cluster,
	reflect.TypeFor[*wire.ListTokens]():  Cluster,
}

var routes = map[string]Level{
	"POST /v1/jobs":                                Write,
	"GET /v1/jobs":                                 Read,
	"GET /v1/jobs/{id}":                            Read,
	"DELETE /v1/jobs/{id}":                         Write,
	"GET /v1/jobs/{id}/results":                    Read,
	"GET /v1/jobs/{id}/explain":                    Read,
	"GET /v1/jobs/{id}/retry":                      Read,
	"POST /v1/jobs/{id}/retry":                     Write,
	"GET /v1/jobs/{id}/tasks":                      Read,
	"GET /v1/jobs/{id}/tasks/{index}":              Read,
	"DELETE /v1/jobs/{id}/tasks/{index}":           Write,
	"GET /v1/jobs/{id}/tasks/{index}/stdout":       Read,
	"GET /v1/jobs/{id}/tasks/{index}/stderr":       Read,
	"GET /v1/jobs/{id}/tasks/{index}/files":        Read,
	"GET /v1/jobs/{id}/tasks/{index}/files/{path}": Read,

	"POST /v1/leases":                         Write,
	"GET /v1/leases/{id}":                     Read,
	"DELETE /v1/leases/{id}":                  Write,
	"POST /v1/leases/{id}/renew":              Write,
	"POST /v1/leases/{id}/slots/{slot}/tasks": Write,
	"DELETE /v1/leases/{id}/slots/{slot}":     Write,

	"PUT /v1/blobs":       Write,
	"GET /v1/blobs/{ref}": Read,

	"GET /v1/workers":               Read,
	"POST /v1/workers/{name}/drain": Cluster,
	"GET /v1/capacity":              Read,
	"GET /v1/stats":                 Read,

	"GET /v1/token":          Read,
	"GET /v1/config":         Cluster,
	"PATCH /v1/config":       Cluster,
	"GET /v1/tokens":         Cluster,
	"POST /v1/tokens":        Cluster,
	"DELETE /v1/tokens/{id}": Cluster,

	"GET /":                   Public,
	"GET /healthz":            Public,
	"GET /readyz":             Public,
	"GET /openapi.json":       Read,
	"GET /metrics":            Cluster,
	"GET /debug/pprof/":       Cluster,
	"GET /debug/pprof/{name}": Cluster,

	// Those of links and stores. A path that ends in a slash stands for all beneath it.
	"GET /v1/link":          Read, // only as a client
	"GET /v1/link/journal":  Cluster,
	"GET /v1/link/blobs/":   Read,
	"PUT /v1/link/blobs/":   Write,
	"POST /v1/link/blobs/":  Write,
	"GET /v1/link/kept/":    Read,
	"PUT /v1/link/kept/":    Cluster,
	"POST /v1/link/kept/":   Cluster,
	"GET /v1/link/copies/":  Cluster,
	"PUT /v1/link/copies/":  Cluster,
	"POST /v1/link/copies/": Cluster,
}
