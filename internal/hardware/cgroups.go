package hardware

import (
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
)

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
