package e2e

import (
	"bufio"
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"syscall"
	"testing"
)

const (
	markupName   = "<script>alert(1)</script>"
	markupOutput = "<img src=x onerror=alert(2)><script>alert(3)</script>&amp;"
)

func encoded(value any) string { return string(must(json.Marshal(value))) }

// dev starts harrier dev on a port that no other test takes after it, and gives the link that it prints.
func (u *user) dev(args ...string) (d *daemon, link string) {
	cmd := u.command("harrier", append([]string{"dev", "--listen", freePair(), "--json"}, args...)...)
	announcement := must(cmd.StdoutPipe())
	d = &daemon{process: u.start(cmd), user: u}
	ready := parsed[struct{ Addr, Page string }](must(bufio.NewReader(announcement).ReadString('\n')))
	d.addr = ready.Addr
	return d, ready.Page
}

// onThePage is a browser that is signed in to a new cluster.
func onThePage(t *testing.T) (*browser, *daemon) {
	b := newUser(t).newBrowser()
	dev, link := b.dev("--workers", "1", "--slots", "4")
	b.open(link)
	b.see("#workers", "dev-1")
	return b, dev
}

// One browser serves many steps, since it is slow to start.
func TestWebPage(t *testing.T) {
	b := newUser(t).newBrowser()
	dev, link := b.dev("--workers", "0")

	b.signsIn(dev, link)
	b.see("#workers", "No worker has joined")
	b.see("#unfinished", "No job is running")
	b.daemon("worker", "--join", dev.addr, "--slots", "4", "--name", "<b>one", "--label", "zone=<i>a")
	b.see("#workers", "<b>one")
	b.see("#workers", "zone=<i>a")
	other := b.daemon("scheduler", "--join", dev.addr)
	other.awaitWorkers(1)

	b.watchesAJobFinish(other)
	b.cancelsByKeyboard(dev)
	b.findsAFailureInALargeJob(dev)
	b.readsEveryColour()
	b.losesAJob(dev, other)

	b.open("http://" + dev.addr + "/#job=mistyped")
	b.see("#trouble", `"mistyped" is not a job's id`)
	b.click("#view a")
	b.see("#ended", "large")
	dev.signal(syscall.SIGKILL).status()
	b.see("#trouble", "does not answer")
	b.see("#ended", "large")
	// The link's token has ended with its process.
	b.daemon("scheduler", "--listen", dev.addr)
	b.see(".sign-in", "That link has expired")
	b.expectCleanConsole()
}

func (b *browser) signsIn(dev *daemon, link string) {
	b.open("http://" + dev.addr)
	b.typeIn("#token", "not-the-token"+keyEnter)
	b.see(".sign-in", "refused that token")
	b.press(b.token() + keyEnter)
	b.see("#workers", "Workers")
	b.inNewTab(func() {
		b.open("http://" + dev.addr)
		b.see("#workers", "Workers")
		b.expect("localStorage.length + document.cookie", "0")
		b.click("#sign-out")
	})
	b.see(".sign-in", "Sign in")
	b.expect("sessionStorage.length + localStorage.length + document.cookie", "0")

	b.open("about:blank")
	b.open(link)
	b.see("#workers", "Workers")
	b.expect("location.hash", "")
}

func (b *browser) watchesAJobFinish(owner *daemon) {
	owner.submit(encoded(object{"name": markupName, "estimate": "1h", "tasks": []object{
		{"id": markupName, "command": []string{"sh", "-c", untilFile("go") + `; echo "$0"; printf '\377%s' "$0" >&2`, markupOutput}},
		{"func": "echo", "input": object{"id": uint64(1<<63 + 1), "text": markupName}, "after": []string{markupName}},
	}}))
	b.see("#unfinished", markupName)
	b.see("#workers [aria-label^='0 short and 1 long in 4 slots']", "")
	b.click("#unfinished a")
	b.see("#job h1", markupName)
	b.see("#job [data-key=Forecast]", "ends in")
	b.see("#waiting", "1 task: tasks that they come after have not ended")
	b.click("#timeline a.running")
	b.see("#task", "It has written nothing yet")

	b.save("go", "")
	b.see("#job .badge", "succeeded")
	b.see("#stdout", markupOutput)
	b.see("#stderr", "\ufffd"+markupOutput)
	b.expect("document.title", markupName+" · Harrier")
	b.typeIn("#tasks a", keyDown)
	b.press(keyEnter)
	b.see("#output", `"id": 9223372036854775809`)
	b.see("#output", markupName)
	b.expect("document.querySelectorAll('#view script, #view img').length", "0")
	b.expectCleanConsole()
	b.expect("(() => { try { document.body.innerHTML = '' } catch (error) { return error.name } })()", "TypeError")
	b.post("/se/log", object{"type": "browser"}) // which has that refusal

	b.click("nav a")
	b.see("#ended", markupName)
	b.see("#activity g.succeeded", "")
}

func (b *browser) cancelsByKeyboard(owner *daemon) {
	job := owner.submit(`{"name": "endless", "wait_for_workers": true,
		"tasks": [{"func": "sleep", "input": "1h"}, {"func": "noop", "require": {"zone": "mars"}}]}`)
	b.typeIn("#unfinished a", keyEnter)
	b.see("#waiting", "1 worker: missing label zone=mars")
	b.press(keyTab + keyTab) // past the link to the overview
	const elapsed = "document.querySelector('[data-key=Elapsed]').innerText"
	b.await(elapsed+" !== arguments[0]", b.evaluate(elapsed)) // the focus must outlast a refresh
	b.press(keyEnter)
	b.see("dialog[open]", "Cancel “endless”?")
	b.press(keyEnter) // goes back
	b.see("dialog:not([open])", "")
	b.expectIn(owner.call(200, "GET "+job, ""), `"state":"running"`)
	b.press(keyEnter + keyTab + keyEnter)
	b.see("#job .badge", "cancelled")
	b.expectIn(owner.call(200, "GET "+job, ""), `"cancelled":2`)
}

func (b *browser) findsAFailureInALargeJob(owner *daemon) {
	noops := strings.Repeat(`{"func": "noop"},`, 12_345)
	job := owner.submit(`{"name": "large", "tasks": [` + noops + `{"command": ["false"]},` + noops + `{"func": "noop"}]}`)
	b.open("http://" + owner.addr + "/#job=" + path.Base(job))
	b.see("#job .badge", "failed")
	b.expect("document.querySelectorAll('#tasks tbody tr').length", "250")
	b.click("#last-page")
	b.see("#tasks", "#24691")
	b.click("#timeline [aria-label=State] button:nth-child(2)")
	b.awaitRows("#tasks", 1)
	b.click("#tasks a")
	b.see("#task", "exit status 1")
	b.see("#task .command", "false")
	b.click("#timeline [aria-label=State] button:nth-child(1)")
	b.see("#tasks", "#12344")
	b.see("#tasks [aria-current]", "#12345")
	b.click("#retry")
	b.agree("Run 1 task as a new job?")
	b.see("#job [aria-label='1 failed']", "")
}

func TestOnlyThePagesFilesNeedNoToken(t *testing.T) {
	u := newUser(t)
	dev, link := u.dev("--workers", "0")
	page := must(web.Get("http://" + dev.addr))
	page.Body.Close()
	if page.StatusCode != http.StatusOK {
		t.Errorf("got %s", page.Status)
	}
	u.expectIn(page.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	for route, status := range map[string]int{
		"GET /page/main.js": 200, "GET /page/absent.js": 404, "GET /page/": 404, "POST /": 405, "GET /page/../v1/jobs": 401, "GET /v1/stats": 401,
	} {
		dev.callAs("", status, route, "")
	}

	_, pageToken, _ := strings.Cut(link, "/#token=")
	if strings.Contains(link, u.token()) {
		t.Error("the link has the cluster's token")
	}
	dev.callAs(pageToken, 200, "GET /v1/jobs", "")
	dev.callAs(pageToken, 422, "POST /v1/jobs", jobOf([]string{"true"})+strings.Repeat(" ", 2<<20)) // more than a stranger may send
	dev.callAs(pageToken, 404, "GET /debug/pprof/heap", "")
	u.daemon("scheduler", "--join", dev.addr).callAs(pageToken, 401, "GET /v1/jobs", "")
}
