package harrier_test

import (
	"encoding/json"
	"testing"

	"github.com/harrier-sched/harrier"
)

// mirror refuses the input "refuse" for good, and answers any other with the whole request,
// or with the shared data if there is any.
const mirror = `while read -r request <&3; do
	case $request in
	*'"refuse"'*) fields='"error":"refused","permanent":true' ;;
	*shared_file*) path=${request#*shared_file\":\"}; fields='"output":'$(cat "${path%%\"*}") ;;
	*) fields='"output":'$request ;;
	esac
	printf '%s,%s}\n' "${request%%,*}" "$fields" >&4
done`

func TestExecutorServesAFunction(t *testing.T) {
	s := startScheduler(t)
	startWorker(t, s, harrier.WorkerConfig{
		Slots: 2, Resources: map[string]float64{"licence": 1}, Executors: map[string][]string{"mirror": {"sh", "-c", mirror}},
	})
	job := submit(t, s.Client(), harrier.JobSpec{
		Retries: 2, Resources: map[string]float64{"licence": 1},
		Tasks: []harrier.TaskSpec{{Func: "mirror", Input: []byte(`"refuse"`)}, {Func: "mirror", Input: []byte(`7`)}},
	})
	results := must(job.Wait(bounded(t)))
	expectStates(t, results, harrier.Failed, harrier.Succeeded)
	if results[0].Attempt != 1 {
		t.Errorf("a permanent error was retried: %+v", results[0])
	}
	var request struct {
		Job                   string
		Index, Attempt, Input int
		Resources             map[string]float64
	}
	check(t, json.Unmarshal(results[1].Output, &request))
	if request.Job != job.ID() || request.Index != 1 || request.Attempt != 1 || request.Input != 7 || request.Resources["licence"] != 1 {
		t.Errorf("the request was %s", results[1].Output)
	}

	spec := calls("mirror", 1)
	spec.Shared = []byte(`{"quality":80}`)
	if r := runJob(t, s.Client(), spec)[0]; string(r.Output) != string(spec.Shared) {
		t.Errorf("with shared data: %+v", r)
	}
}

func TestCommandFindsNoIdleProcessOnItsGPU(t *testing.T) {
	const tellPID = `while read -r request <&3; do printf '%s,"output":%s}\n' "${request%%,*}" $$ >&4; done`
	t.Setenv("CUDA_VISIBLE_DEVICES", "4")
	s, gpu := startScheduler(t), map[string]float64{"gpu": 1}
	startWorker(t, s, harrier.WorkerConfig{Slots: 2, Executors: map[string][]string{"pid": {"sh", "-c", tellPID}}})
	spec := calls("pid", 2)
	spec.Resources = gpu
	results := runJob(t, s.Client(), spec)
	pid := string(results[0].Output)
	if pid == "" || pid != string(results[1].Output) {
		t.Fatalf("the process did not stay warm: %+v", results)
	}
	look := []harrier.TaskSpec{{Command: []string{"sh", "-c", "! kill -0 " + pid}}}
	expectStates(t, runJob(t, s.Client(), harrier.JobSpec{Tasks: look}), harrier.Failed)
	expectStates(t, runJob(t, s.Client(), harrier.JobSpec{Tasks: look, Resources: gpu}), harrier.Succeeded)
}

func TestWorkerWithAWrongExecutorDoesNotStart(t *testing.T) {
	_, err := harrier.StartWorker(bounded(t), harrier.WorkerConfig{
		Join: []string{startScheduler(t).Addr()}, Token: testToken, Executors: map[string][]string{"f": {"no-such-program"}},
	})
	expectError(t, err, harrier.ErrInvalid, "no-such-program")
}
