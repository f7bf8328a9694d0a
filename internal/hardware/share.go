package hardware

import (
	"os"
	"strconv"
	"strings"
)

// openMP also sizes OpenBLAS, MKL, BLIS and NumExpr. Their own variables are left unset, as those
// would override a script that sets this one.
const openMP = "OMP_NUM_THREADS"

// threadVariables size thread pools, each of which would otherwise take every core of the machine.
var threadVariables = []string{openMP, "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"}

// Share is the part of the machine that a process is told to use. Libraries read it once, from
// the environment, so a process keeps its share for life.
type Share struct {
	Threads    int
	GPUs       string // the value of VisibleGPUs
	LimitsGPUs bool   // without it, VisibleGPUs stays as it is
	GPUAmount  int64  // in thousandths; a process may keep that much of their memory
	Memory     int64  // its limit in bytes, or zero
}

// Environment is the variables that tell a process its share. It leaves out each thread count that
// the user has chosen, in the process's own variables or in this one's. If the user has chosen
// OpenMP's, the rest take that.
func (s Share) Environment(own []string) (env []string) {
	threads, _, _ := strings.Cut(chosen(openMP, own), ",") // it may list a count for each level of nesting
	if n, err := strconv.Atoi(threads); err != nil || n < 1 {
		threads = strconv.Itoa(s.Threads)
	}
	for _, name := range threadVariables {
		if chosen(name, own) == "" {
			env = append(env, name+"="+threads)
		}
	}
	if s.LimitsGPUs {
		env = append(env, VisibleGPUs+"="+s.GPUs)
	}
	return env
}

// ChoosesThreads says whether the variables change the thread counts of Environment.
func ChoosesThreads(own []string) bool { return lookUp(openMP, own) != "" }

func chosen(name string, own []string) string {
	if value := lookUp(name, own); value != "" {
		return value
	}
	return os.Getenv(name)
}

func lookUp(name string, env []string) (value string) {
	for _, entry := range env {
		if key, rest, _ := strings.Cut(entry, "="); key == name {
			value = rest
		}
	}
	return value
}
