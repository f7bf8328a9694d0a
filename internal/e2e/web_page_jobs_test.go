package e2e

import (
	"fmt"
	"path"
	"strings"
)

// The steps of TestWebPage that find jobs and tasks, and read about them.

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
	for _, job := range jobs {
		owner.call(200, "DELETE "+job, "")
	}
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
