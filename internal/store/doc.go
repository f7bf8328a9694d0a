// Package store keeps blobs in a folder on a daemon's disk, within a budget.
//
// A blob grows by appends, and can be read from any offset meanwhile. Once it is finished it never changes, has a [Ref],
// and every read of it is checked. Each blob has a holder, such as a job, and stays until that is dropped.
//
// A folder holds:
//
//	FORMAT                    the format's version
//	held/HOLDER/BLOB          the bytes
//	held/HOLDER/BLOB.sum      once it is finished: its size, its SHA-256, and a CRC-32C of each MiB
//	dropped/                  holders that are being removed
package store
