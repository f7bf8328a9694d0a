package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestWebPageFindsJobsAndTasks(t *testing.T) {
	b, dev := onThePage(t)
	b.pagesBothWays(dev)
	b.findsAndCancelsSeveral(dev)
	b.retriesOnlyWhatIsLeft(dev)
	b.findsFailuresBehindMuchElse(dev)
	b.tellsLongIDsApart(dev)
	b.readsSizesAndCounts(dev)
	b.expectCleanConsole()
}

func (b *browser) openJob(at *daemon, job, more string) {
	b.Helper()
	b.open("http://" + at.addr + "/#job=" + path.Base(job) + more)
}

// agree answers the open question, which must have a text.
func (b *browser) agree(question string) {
	b.Helper()
	b.see("dialog[open]", question)
	b.click("#agree")
}

func (b *browser) pagesBothWays(owner *daemon) {
	var jobs []string
	for i := range 21 {
		jobs = append(jobs, owner.submit(fmt.Sprintf(`{"name": "paged-%02d", "wait_for_workers": true, "tasks": [{"func": "absent"}]}`, i)))
	}
	b.open("http://" + owner.addr + "/#")
	b.see("#unfinished", "paged-20")
	b.click("#unfinished-older")
	b.see("#unfinished", "paged-10")
	b.click("#unfinished-older")
	b.see("#unfinished", "paged-00")
	owner.call(200, "DELETE "+jobs[0], "")
	b.see("#unfinished", "No older job is still running")
	b.click("#unfinished-newer")
	b.see("#unfinished", "paged-10")
	b.click("#unfinished-newer")
	b.see("#unfinished", "paged-20")
}

const longID = "experiments/protein-folding/second-attempt/batch-"

func (b *browser) tellsLongIDsApart(owner *daemon) {
	var tasks []object
	for i := range 3 {
		tasks = append(tasks, object{"id": fmt.Sprintf("%s%d-with-the-same-long-ending-for-all", longID, i), "func": "noop"})
	}
	job := owner.submit(encoded(object{"name": "ids", "tasks": tasks}))
	for _, index := range []string{"3", "99999999999", "-1"} {
		b.openJob(owner, job, "&task="+index)
		b.see("#task", "The job has no task “"+index+"”")
		b.see("#job h1", "ids")
		b.see("#tasks", "…2-with")
	}
	b.expect("[...document.querySelectorAll('td.index')].some(cell => cell.scrollWidth > cell.clientWidth)", "false")
	b.typeIn("#go-to-task", longID+"1-with-the-same-long-ending-for-all"+keyEnter)
	b.see("#task h2", "Task 1")
	b.post(b.element("#go-to-task")+"/clear", object{})
	b.typeIn("#go-to-task", "2"+keyEnter)
	b.see("#task h2", "Task 2")
}

func (b *browser) readsSizesAndCounts(owner *daemon) {
	job := owner.submit(`{"name": "counted", "wait_for_workers": true,
		"tasks": [` + strings.Repeat(`{"func": "noop"},`, 1999) + `{"func": "noop", "resources": {"memory": "48TiB"}}]}`)
	b.open("http://" + owner.addr + "/#")
	b.see("#unfinished", "1,999 / 2,000")
	b.click("#unfinished a")
	b.see("#waiting", "memory=48 TiB")
	owner.call(200, "DELETE "+job, "")
}

// leastContrast is that of the worst badge or colour of output, by the formula of WCAG 2.
const leastContrast = `(() => {
	const pen = new OffscreenCanvas(1, 1).getContext('2d');
	const luminance = (...layers) => {
		for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => v <= 10 ? v / 255 / 12.92 : ((v / 255 + .055) / 1.055) ** 2.4);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	const holder = document.body.appendChild(document.createElement('div')), sample = holder.appendChild(document.createElement('span'));
	const classes = [
		...['succeeded', 'failed', 'running', 'paused', 'pending', 'cancelled'].map(state => 'badge ' + state),
		...['grey', 'red', 'green', 'amber', 'blue', 'violet', 'cyan'].map(colour => 'ink-' + colour),
	];
	const ratios = ['light', 'dark'].flatMap(scheme => ['card', 'inset'].flatMap(ground => classes.map(name => {
		[holder.className, holder.style.cssText, sample.className] = ['stream', 'color-scheme: ' + scheme + '; background: var(--' + ground + ')', name];
		const {color, backgroundColor} = getComputedStyle(sample);
		const pair = [luminance(color), luminance(getComputedStyle(holder).backgroundColor, backgroundColor)];
		return Math.max(...pair) / Math.min(...pair);
	})));
	holder.remove();
	return Math.min(...ratios);
})()`

func (b *browser) readsEveryColour() {
	if least := parsed[float64](b.evaluate(leastContrast)); least < 4.5 {
		b.Errorf("some text has a contrast of only %.2f", least)
	}
}

func (b *browser) losesAJob(front, owner *daemon) {
	b.openJob(front, owner.submit(`{"durable": false, "tasks": [{"func": "sleep", "input": "1h"}]}`), "")
	b.see("#job .badge", "running")
	owner.kill()
	b.see("#status", "Job lost")
	b.see("#trouble", "lost with its scheduler")
	b.expect("document.querySelectorAll('#view .badge, #view button').length", "0")
}

func (b *browser) awaitRows(list string, rows int) {
	b.Helper()
	b.await("document.querySelectorAll(arguments[0] + ' tbody tr').length === arguments[1]", list, rows)
}

// findsAndCancelsSeveral takes up the jobs that pagesBothWays left.
func (b *browser) findsAndCancelsSeveral(owner *daemon) {
	spared := owner.submit(`{"name": "paged-by-another", "tenant": "ann", "wait_for_workers": true, "tasks": [{"func": "absent"}]}`)
	b.typeIn("#search [name=tenant]", "ann"+keyEnter)
	b.awaitRows("#unfinished", 1)
	b.see("#unfinished", "paged-by-another")
	b.see("#ended", "No ended job matches")
	b.click("#show-all")
	b.awaitRows("#unfinished", 10)
	b.click("[aria-label='Choose paged-20']")
	b.click("[aria-label='Choose paged-18']")
	b.click("#cancel-jobs")
	b.agree("Cancel 2 jobs: “paged-20”, “paged-18”?")
	b.see("#ended", "paged-18")
	b.typeIn("#search [name=name]", "PAGED")
	b.typeIn("#search [name=tenant]", "default"+keyEnter)
	b.see("#cancel-jobs", "Cancel all that match")
	b.click("#cancel-jobs")
	b.agree("Cancel 18 jobs: “paged-19”, “paged-17”")
	b.see("#unfinished", "No unfinished job matches")
	b.expectIn(owner.call(200, "GET "+spared, ""), `"state":"pending"`)
	owner.call(200, "DELETE "+spared, "")

	b.harrier(0, "run", "--addr", owner.addr, "--", "echo", "needle", ":::", "a")
	b.open("http://" + owner.addr + "/#name=needle")
	b.see("#ended a", "echo needle")
}

func (b *browser) retriesOnlyWhatIsLeft(owner *daemon) {
	job := owner.submit(`{"name": "mended", "tasks": [{"id": "a", "command": ["test", "-e", "mended"]}, {"func": "noop", "after": ["a"]},
		{"command": ["false"]}, {"id": "slow", "func": "sleep", "input": "1h"}, {"func": "noop", "after": ["slow"]}]}`)
	b.openJob(owner, job, "&task=3")
	b.see("#job [aria-label^='2 failed']", "")
	b.click("#cancel-task")
	b.see("dialog[open]", "Cancel task 3? Those that come after it are skipped.")
	b.press(keyEnter) // goes back
	b.click("#cancel")
	b.agree("Cancel “mended”?")
	b.see("#job .badge", "cancelled")
	b.open("http://" + owner.addr + "/#state=failed")
	b.see("#ended [aria-pressed=true]", "Failed")
	b.see("#ended", "mended")

	b.openJob(owner, job, "")
	b.save("mended", "")
	b.click("#retry")
	b.agree("Run 3 tasks as a new job? That includes 1 skipped task.")
	b.see("#job [aria-label='2 succeeded, 1 failed']", "")
	retry := b.evaluate("document.querySelector('[data-key=Id] dd').textContent")
	b.click("[data-key='Retry of'] a")
	b.see("[data-key='Retried as']", retry)
	b.click("#retry")
	b.agree("what succeeded then is left out. Run 1 task as a new job?")
	b.see("#job [aria-label='1 failed']", "")
}

// One task fails first and one last, with over a mebibyte of commands and 130 MB of output between them.
func (b *browser) findsFailuresBehindMuchElse(owner *daemon) {
	b.save("much.json", encoded(object{"tasks": slices.Concat(
		[]object{{"id": "first", "command": []string{"false", "early"}}},
		slices.Repeat([]object{{"command": []string{"true", strings.Repeat("x", 250)}, "after": []string{"first"}}}, 5000),
		slices.Repeat([]object{{"command": []string{"head", "-c", "1000000", "/dev/zero"}}}, 130),
		[]object{{"command": []string{"false", "late"}}},
	)}))
	b.openJob(owner, strings.TrimSpace(b.harrier(1, "submit", "--addr", owner.addr, "--wait", "much.json").stdout), "&state=failed")
	b.see("#tasks", "false early")
	b.see("#tasks", "false late")
}
