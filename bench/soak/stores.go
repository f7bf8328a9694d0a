package main

import (
	"context"
	"io/fs"
	"path/filepath"
	"time"
)

// The stores' budgets are far less than a whole soak writes, so a store that frees nothing fills, and tasks fail.
var storeBudgets = map[string]int64{"scheduler": 256 << 20, "worker": 32 << 20}

// watchStores measures the folders themselves, so as not to rest on the daemons' own counts.
func (c *cluster) watchStores(ctx context.Context) {
	peaks := map[*daemon]int64{}
	for pause(ctx, time.Second) {
		for _, d := range c.daemons() {
			peaks[d] = max(peaks[d], bytesIn(d.storeDir))
		}
	}
	for d, peak := range peaks {
		c.judgeStore(d, peak)
	}
}

func (c *cluster) judgeStore(d *daemon, peak int64) {
	c.count(d.name+": most MiB in its store", int(peak>>20))
	if budget := storeBudgets[d.role]; peak > budget {
		c.violate("the store of %s held %d bytes, over its budget of %d", d.name, peak, budget)
	}
}

// bytesIn passes over files that vanish meanwhile.
func bytesIn(folder string) (total int64) {
	_ = filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
