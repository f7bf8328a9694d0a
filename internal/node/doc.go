// Package node runs a cluster, or a crowd of workers, inside one process. The packages beneath it are the
// shells around the cores, which drive them with real links, clocks, gossip and processes:
//
//   - daemon has what all nodes share: the lock, links, the port and gossip.
//   - scheduler hosts the owners of jobs, which keep their results in package results.
//   - worker has slots and processes.
//   - settings has the cluster-wide settings.
package node
