package hardware

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/prometheus/procfs"
)

// OwnCgroup is the folder of the cgroup that would limit this process's memory, or empty.
func OwnCgroup() string {
	if folders := memoryCgroups(); len(folders) > 0 {
		return folders[0]
	}
	return ""
}

// memoryCgroups stays as it was at first, so it covers those that this process makes below its own.
var memoryCgroups = sync.OnceValue(func() []string {
	self, err := procfs.Self()
	if err != nil {
		return nil
	}
	return cgroupFolders(self, "memory")
})

// cgroupFolders lists those of the process's cgroup, and of the ones above it, that may hold a controller's limits.
func cgroupFolders(process procfs.Proc, controller string) (folders []string) {
	groups, _ := process.Cgroups() // what cannot be read sets no limit
	mounts, _ := process.MountInfo()
	for _, group := range groups {
		for _, mount := range mounts {
			below, err := filepath.Rel(mount.Root, group.Path)
			if err != nil || !filepath.IsLocal(below) || !controls(controller, group, mount) {
				continue
			}
			for ; below != "."; below = filepath.Dir(below) {
				folders = append(folders, filepath.Join(mount.MountPoint, below))
			}
			folders = append(folders, mount.MountPoint)
		}
	}
	return folders
}

// controls says whether the group belongs to the mount's hierarchy, and that may have the controller.
func controls(controller string, group procfs.Cgroup, mount *procfs.MountInfo) bool {
	if mount.FSType == "cgroup2" {
		return group.HierarchyID == 0
	}
	_, mounted := mount.SuperOptions[controller]
	return mount.FSType == "cgroup" && mounted && slices.Contains(group.Controllers, controller)
}
