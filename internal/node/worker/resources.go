package worker

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/token"
)

const (
	gpu = job.GPU
	// resourceVariable, with a resource's name in capitals, tells a command what it holds.
	resourceVariable = "HARRIER_RESOURCE_"
)

// inventory is what a worker has besides its slots. The core counts what is free and chooses GPUs; this chooses other units.
type inventory struct {
	resources job.Resources
	gpus      []string          // by unit, as CUDA names them
	hidesGPUs bool              // from the tasks that hold none
	taken     map[string][]bool // by unit, for each named count but gpu; needs the lock
	keepers   map[int]keeper    // by unit of gpu; needs the lock
}

// keeper is a function that has left something on a GPU for its next task there.
type keeper struct {
	function string
	vacate   func()
}

func takeInventory(cfg Config) (inventory, error) {
	inv := inventory{taken: map[string][]bool{}, keepers: map[int]keeper{}}
	devices, listed := hardware.GPUs()
	for i := cfg.Sibling; i < len(devices); i += max(1, cfg.Siblings) {
		inv.gpus = append(inv.gpus, devices[i])
	}
	amounts := map[string]float64{job.CPU: hardware.CPUTime(), job.Memory: float64(hardware.Memory()), gpu: float64(len(inv.gpus))}
	maps.Copy(amounts, cfg.Resources)
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if name == job.Slots {
			return inv, job.Errorf(job.Invalid, "resource: slots have a setting of their own; use --slots")
		}
		if err := inv.resources.Set(name, amounts[name]); err != nil {
			return inv, job.Errorf(job.Invalid, "resource: %v", err)
		}
		if count := inv.resources.Of(name); name != job.CPU && name != job.Memory && name != gpu {
			inv.taken[name] = make([]bool, count)
		}
	}
	if problem := inv.resources.Check(); problem != "" {
		return inv, job.Errorf(job.Invalid, "resource: %s, counting the cpu, memory and gpu that were detected", problem)
	}
	if _, given := cfg.Resources[gpu]; given {
		count := int(inv.resources.Of(gpu) / job.Whole)
		if inv.resources.Of(gpu)%job.Whole != 0 {
			return inv, job.Errorf(job.Invalid, "resource: a worker's gpu must be a whole number; it is tasks that may ask for a part of one")
		}
		if !listed {
			devices = hardware.Numbered(count)
		} else if count > len(devices) {
			return inv, job.Errorf(job.Invalid, "resource: gpu is %d, but %s lists %d; lower the one, or unset the other", count, hardware.VisibleGPUs, len(devices))
		}
		devices = devices[:count]
		inv.gpus = devices
	}
	inv.hidesGPUs = len(devices) > 0
	return inv, nil
}

// environment is what every command starts from: this process's, without the token. Unless it is
// to be inherited, it tells a task that it holds one slot and nothing else.
func (inv *inventory) environment(inherited bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, token.Variable+"=") || !inherited && strings.HasPrefix(pair, resourceVariable)
	})
	if !inherited {
		env = append(env, inv.share(nil).Environment(nil)...)
	}
	return env
}

// share is the part of the machine that goes with a holding.
func (inv *inventory) share(h *holding) hardware.Share {
	share := h.share()
	share.LimitsGPUs = share.LimitsGPUs || inv.hidesGPUs
	return share
}

// holding is what an attempt has, if that is more than one slot.
type holding struct {
	amounts job.Resources // with the slots
	units   map[string][]int
	gpus    []string
	keeper  keeper   // the attempt's function, with what it passed to KeepGPUs
	former  []keeper // the other functions that keep its GPUs
}

// hold gives an attempt the lowest free units. The core starts none for which there are too few.
func (inv *inventory) hold(a *core.Attempt) *holding {
	declared := a.Declared()
	if len(declared) == 0 && a.Slots() == 1 {
		return nil
	}
	h := &holding{amounts: declared.With(job.Slots, int64(a.Slots())), units: map[string][]int{}}
	for _, amount := range declared {
		taken := inv.taken[amount.Name]
		for unit, lacks := 0, amount.Count; unit < len(taken) && lacks > 0; unit++ {
			if !taken[unit] {
				taken[unit], lacks = true, lacks-1
				h.units[amount.Name] = append(h.units[amount.Name], unit)
			}
		}
	}
	if units := a.GPUs(); units != nil {
		h.units[gpu] = units
	}
	h.keeper.function = a.Task.Func
	for _, unit := range h.units[gpu] {
		h.gpus = append(h.gpus, inv.gpus[unit])
		if k, kept := inv.keepers[unit]; kept && k.function != a.Task.Func {
			h.former = append(h.former, k)
		}
	}
	return h
}

// clearGPUs returns when no other function keeps anything on the attempt's GPUs.
func (h *holding) clearGPUs() {
	if h != nil {
		for _, k := range h.former {
			k.vacate()
		}
	}
}

func (inv *inventory) release(h *holding) {
	if h == nil {
		return
	}
	for name, taken := range inv.taken {
		for _, unit := range h.units[name] {
			taken[unit] = false
		}
	}
	if h.keeper.vacate != nil {
		for _, unit := range h.units[gpu] {
			inv.keepers[unit] = h.keeper
		}
	}
}

// memory is zero if none is declared.
func (h *holding) memory() int64 {
	if h == nil {
		return 0
	}
	return h.amounts.Of(job.Memory)
}

// share has a thread for each whole CPU that is held, or else for each slot.
func (h *holding) share() hardware.Share {
	if h == nil {
		return hardware.Share{Threads: 1}
	}
	threads := h.amounts.Of(job.Slots)
	if thousandths := h.amounts.Of(job.CPU); thousandths > 0 {
		threads = max(1, thousandths/1000)
	}
	return hardware.Share{Threads: int(threads), GPUs: strings.Join(h.gpus, ","), LimitsGPUs: h.gpus != nil,
		GPUAmount: h.amounts.Of(gpu), Memory: h.memory()}
}

// environment adds what is held to a command's own variables, and overrides all but their thread counts.
func (h *holding) environment(own []string) []string {
	if h == nil && !hardware.ChoosesThreads(own) {
		return own
	}
	env := slices.Concat(own, h.share().Environment(own))
	if h == nil {
		return env
	}
	for _, amount := range h.amounts {
		value := strconv.FormatFloat(amount.Value(), 'f', -1, 64)
		if units := h.units[amount.Name]; units != nil {
			numbers := make([]string, len(units))
			for i, unit := range units {
				numbers[i] = strconv.Itoa(unit)
			}
			value = strings.Join(numbers, ",")
		}
		env = append(env, resourceVariable+strings.ToUpper(amount.Name)+"="+value)
	}
	return env
}

// tell gives a function copies, which it may change.
func (h *holding) tell(t *Task) {
	if h == nil {
		return
	}
	t.Resources, t.Units, t.GPUs = map[string]float64{}, map[string][]int{}, slices.Clone(h.gpus)
	for _, amount := range h.amounts {
		t.Resources[amount.Name] = amount.Value()
	}
	for name, units := range h.units {
		t.Units[name] = slices.Clone(units)
	}
}
