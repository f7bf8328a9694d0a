package run

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// keptBackups bounds what a run that is repeated without --resume, as by cron, leaves behind.
const keptBackups = 100

func backupName(path string, number int) string { return fmt.Sprintf("%s.~%d~", path, number) }

// backUp copies a joblog to the next numbered name, as cp --backup=numbered would choose it. Renaming
// would take the lock away from the path, and break links to it.
func backUp(file *os.File) (name string, err error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	numbers, err := backupNumbers(file.Name())
	if err != nil {
		return "", err
	}
	name = backupName(file.Name(), slices.Max(append(numbers, 0))+1)
	backup, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return "", err
	}
	_, err = io.Copy(backup, io.NewSectionReader(file, 0, info.Size()))
	if err := cmp.Or(err, backup.Sync(), backup.Close()); err != nil {
		_ = os.Remove(name) // the original is still whole
		return "", err
	}
	for _, number := range numbers[:max(0, len(numbers)+1-keptBackups)] {
		_ = os.Remove(backupName(file.Name(), number)) // the next run tries again
	}
	return name, nil
}

// backupNumbers lists the backups of a file, the oldest first.
func backupNumbers(path string) (numbers []int, err error) {
	folder, base := filepath.Split(path)
	entries, err := os.ReadDir(folder + ".")
	for _, entry := range entries {
		digits := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), base+".~"), "~")
		if number, err := strconv.Atoi(digits); err == nil && entry.Name() == backupName(base, number) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
