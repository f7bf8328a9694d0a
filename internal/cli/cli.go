package cli

import (
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/daemon"
	"github.com/harrier-sched/harrier/internal/cli/plancmd"
	"github.com/harrier-sched/harrier/internal/cli/simcmd"
)

type grammar struct {
	command.VersionFlag
	Run        runCommand        `cmd:"" help:"Run a command once for each input."`
	Submit     submitCommand     `cmd:"" help:"Submit a job from a JSON or YAML file, and print its id."`
	Jobs       jobsCommand       `cmd:"" help:"List the jobs of all schedulers."`
	Status     statusCommand     `cmd:"" help:"Describe a job."`
	Wait       waitCommand       `cmd:"" help:"Wait for a job to end."`
	Logs       logsCommand       `cmd:"" help:"Print the output of a job's tasks."`
	Fetch      fetchCommand      `cmd:"" help:"Write the files that a job's tasks have returned."`
	Cancel     cancelCommand     `cmd:"" help:"Cancel jobs, or one task."`
	Retry      retryCommand      `cmd:"" help:"Run a job's failed tasks again, and print the new job's id."`
	Explain    explainCommand    `cmd:"" help:"Say why a job's tasks are waiting."`
	Workers    workersCommand    `cmd:"" help:"List the workers, and what their slots are doing."`
	Drain      drainCommand      `cmd:"" help:"Have a worker finish its tasks and leave."`
	Config     configCommand     `cmd:"" help:"Print or change the cluster's settings, while it runs."`
	Dev        daemon.Dev        `cmd:"" help:"Run a whole cluster in one process."`
	Init       initCommand       `cmd:"" help:"Make the token and the TLS files of a new cluster."`
	Token      tokenCommand      `cmd:"" help:"Print the cluster's token, or create, list and revoke those of tenants."`
	Recover    recoverCommand    `cmd:"" help:"Make a backup of the durable jobs, or their last copy, ready to start."`
	Scheduler  daemon.Scheduler  `cmd:"" help:"Run a scheduler."`
	Worker     daemon.Worker     `cmd:"" help:"Run a worker."`
	Alloc      allocCommand      `cmd:"" help:"Start workers through Slurm or ssh, as waiting tasks need them."`
	Bench      benchCommand      `cmd:"" help:"Put a cluster under load, and measure it."`
	Sim        simcmd.Command    `cmd:"" help:"Simulate a cluster, and compare policies."`
	Plan       plancmd.Command   `cmd:"" help:"Place tasks on unequal machines, and compare planners."`
	Completion completionCommand `cmd:"" help:"Print the script that completes commands in bash, zsh or fish."`
	Complete   completeCommand   `cmd:"" name:"__complete" hidden:"" wholeModel:""`
	Bridge     bridgeCommand     `cmd:"" name:"__bridge" hidden:""`
	Release    versionCommand    `cmd:"" name:"version" help:"Print the version."`
}

// Main runs the harrier command and returns its exit status.
func Main() int {
	return command.Main("harrier", `Harrier runs many tasks at once, on this machine or on a cluster.

Examples:

	harrier run -k -- sha256sum ::: go.mod README.md
	harrier dev &
	harrier submit --wait job.yaml`, new(grammar))
}
