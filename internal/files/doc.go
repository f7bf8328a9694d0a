// Package files turns files on a disk into blobs, and blobs into files.
//
// A [Manifest] lists files, folders and links by their paths within one folder. [Scan] makes a [Bundle] of those that
// are sent, and [Collect] of those that a task returns; a bundle uploads what a store lacks. [Fill] gives a task its
// copies, and [Write] puts returned files among the user's own.
//
// A manifest is a stored format. It has no times or owners, so the same files always give the same bytes:
//
//	"harrier files 1\n", then for each entry, in the order of the paths' bytes:
//	KIND PATH, where KIND is one byte, and PATH and the other strings follow their lengths, which are uvarints
//	  'd'       a folder
//	  'l'       a link, and then its target
//	  'f', 'x'  a file, or one that may be run, and then its size as a uvarint and its SHA-256
//	  'F', 'X'  the same, but small, and then its bytes
package files
