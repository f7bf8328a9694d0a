// Package access says what a tenant's token may do. It has the rule of each message and route, the
// tokens as schedulers keep them, and the proofs that are made with the cluster's token.
package access
