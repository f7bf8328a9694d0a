package e2e

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func TestWebPageShowsOutput(t *testing.T) {
	b, dev := onThePage(t)
	b.followsOutput(dev)
	b.seesWhyATaskFailed(dev)
	b.followsAcrossLeadersOverTLS()
	b.expectCleanConsole()
}

// awaitEnd waits until a stream is scrolled to its bottom, and ends in a text.
func (b *browser) awaitEnd(stream, text string) {
	b.Helper()
	b.await(`(pre => pre?.textContent.endsWith(arguments[1]) && pre.scrollHeight - pre.scrollTop - pre.clientHeight < 4)(document.getElementById(arguments[0]))`,
		stream, text)
}

// scroll returns once the page has heard of it.
func (b *browser) scroll(stream string, top int) {
	b.Helper()
	b.post("/execute/sync", object{"args": []any{stream, top}, "script": `return new Promise(resolve => {
		const pre = document.getElementById(arguments[0]);
		pre.addEventListener('scroll', () => resolve(), {once: true});
		pre.scrollTop = arguments[1];
	})`})
}

// expectCounting checks that the lines shown count up by one, with none left out or repeated where two parts meet.
func (b *browser) expectCounting(stream string) {
	b.Helper()
	b.expect("document.getElementById('"+stream+"').textContent.split('\\n').slice(0, -1).findIndex((line, i, all) => +line !== +all[0] + i)", "-1")
}

func (b *browser) followsOutput(owner *daemon) {
	script := strings.Join([]string{
		"seq 1000000", untilFile("line-1"), "echo 1000001", untilFile("line-2"), "seq 1000002 1100000", untilFile("line-3"), "echo 1100001", untilFile("never"),
	}, "; ")
	job := owner.submit(jobOf([]string{"sh", "-c", script}))
	b.openJob(owner, job, "&task=0")
	b.awaitEnd("stdout", "\n1000000\n")
	b.see("#stdout-pane header", "of 6.6 MiB")
	b.save("line-1", "")
	b.awaitEnd("stdout", "\n1000000\n1000001\n")

	b.scroll("stdout", 100)
	b.save("line-2", "")
	b.see("#stdout-pane header", "of 7.3 MiB")
	b.expect("stdout.scrollTop + ' ' + stdout.textContent.slice(-8)", "100 1000001\n")
	b.scroll("stdout", 1<<30)
	b.awaitEnd("stdout", "\n1100000\n")

	for range 9 { // more than the page holds at once
		first := b.evaluate("stdout.textContent.slice(0, 8)")
		b.click("#stdout-pane .earlier")
		b.await("!stdout.textContent.startsWith(arguments[0])", first)
	}
	b.expectCounting("stdout")
	b.await("stdout.textContent.length <= arguments[0]", 512<<10) // it shows the new part before it lets go of the last
	b.click("#stdout-pane .start")
	b.await("stdout.textContent.startsWith(arguments[0]) && stdout.scrollTop === 0", "1\n2\n")
	b.click("#stdout-pane .later")
	b.see("#stdout", "\n20000\n")
	b.expectCounting("stdout")
	b.click("#stdout-pane .end")
	b.save("line-3", "")
	b.awaitEnd("stdout", "\n1100000\n1100001\n")

	b.click("#cancel-task")
	b.see("dialog[open]", "Cancel task 0?")
	b.expect("document.getElementById('question-text').textContent", "Cancel task 0?")
	b.click("#agree")
	b.see("#task .badge", "cancelled")
	b.downloads(path.Base(job)+"-task-0-attempt-1.stdout", 1100001)
}

func (b *browser) downloads(name string, lines int) {
	folder := b.TempDir()
	b.post("/goog/cdp/execute", object{"cmd": "Browser.setDownloadBehavior", "params": object{"behavior": "allow", "downloadPath": folder}})
	b.click("#stdout-pane .download")
	var want strings.Builder
	for i := range lines {
		fmt.Fprintln(&want, i+1)
	}
	b.until("the whole stream is saved as "+name, func() bool {
		got, _ := os.ReadFile(filepath.Join(folder, name)) // not there yet
		return string(got) == want.String()
	})
}

func (b *browser) seesWhyATaskFailed(owner *daemon) {
	script := `printf '10%%\r50%%\r100%%\r\n\033]0;title\007\033[1;31mred\033[0m \033[38;5;31mfine\033[K\033[m ax\bb\n'
		seq 400000 >&2; [ -e tried ] || { : >tried; echo FIRST >&2; exit 1; }; ` + untilFile("fail") + `; echo FATAL >&2; exit 1`
	b.openJob(owner, owner.submit(encoded(object{"retries": 1, "tasks": []object{{"command": []string{"sh", "-c", script}}}})), "&task=0")
	b.see("#task", "attempt 2 of 2")
	b.awaitEnd("stderr", "\n400000\n")
	b.awaitEnd("stdout", "ab\n")
	b.expect("stdout.textContent + stdout.querySelector('.ink-red.bold').textContent", "100%\nred fine ab\nred")
	b.save("fail", "")
	b.see("#task .badge", "failed")
	b.awaitEnd("stderr", "\n400000\nFATAL\n")
	b.expect("[...document.querySelectorAll('#task pre')].map(pre => pre.id)", "error,stderr,stdout")
	b.click("#previous-attempt")
	b.awaitEnd("stderr", "\n400000\nFIRST\n")
	b.click("#next-attempt")
	b.awaitEnd("stderr", "\n400000\nFATAL\n")
}

func (b *browser) followsAcrossLeadersOverTLS() {
	b.harrier(0, "init", "--dir", "tls")
	front := b.daemon("scheduler", "--tls-dir", "tls")
	b.daemon("worker", "--join", front.addr, "--tls-dir", "tls", "--slots", "2")
	centrals := map[string]*daemon{}
	for _, name := range []string{"a", "b", "c"} {
		centrals[name] = b.daemon("scheduler", "--join", front.addr, "--tls-dir", "tls", "--name", name, "--central", "--central-peers", "3", "--data-dir", name)
	}
	b.save("kept.json", durable(jobOf([]string{"sh", "-c", "echo before; " + untilFile("led") + "; echo after; " + untilFile("seen")})))
	id := strings.TrimSpace(b.harrier(0, "submit", "--addr", front.addr, "--tls-dir", "tls", "kept.json").stdout)
	token := strings.TrimSpace(b.harrier(0, "token", "--tls-dir", "tls").stdout)
	b.open("https://" + front.addr + "/#token=" + token + "&job=" + id + "&task=0")
	b.awaitEnd("stdout", "before\n")

	const scheduler = "document.querySelector('[data-key=Scheduler] dd')?.textContent.split(' ')[0]"
	leader := b.evaluate(scheduler)
	centrals[leader].kill()
	b.await("![undefined, arguments[0]].includes("+scheduler+")", leader)
	b.save("led", "")
	b.awaitEnd("stdout", "after\n")
	b.save("seen", "")
	b.see("#job .badge", "succeeded")
	b.see("#status", "Live")
	b.expect("stdout.textContent", "before\nafter\n")
}
