// Package token finds the cluster's secret, and makes one for a daemon that starts a new cluster.
// It looks in a named file, then in HARRIER_TOKEN, then in the user's config folder.
package token
