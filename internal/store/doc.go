// Package store keeps blobs in a folder on a daemon's disk, within a budget.
//
// A blob grows by appends, and can be read from any offset meanwhile. Once it is finished it never changes, has a [Ref],
// and every read of it is checked. Each blob has a holder, such as a job, and stays until that is dropped.
//
// Its [Cache] has blobs by their content, and gives way to all else. A holder takes one of those by a hard link.
//
// A folder holds:
//
//	FORMAT                    the format's version
//	held/HOLDER/BLOB          the bytes
//	held/HOLDER/BLOB.sum      once it is finished: its size, its SHA-256, and a CRC-32C of each MiB
//	cache/N, cache/N.sum      the same for a blob of the cache, numbered in the order of their coming
//	work/                     the private folders of tasks
//	dropped/                  holders that are being removed
package store
