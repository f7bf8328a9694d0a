package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// Keys, as WebDriver writes them.
const (
	keyTab   = "\ue004"
	keyEnter = "\ue007"
	keyDown  = "\ue015"
)

// need finds a program, or skips the test.
func (u *user) need(program string) string {
	path, err := exec.LookPath(program)
	switch {
	case testing.Short():
		u.Skip("it runs no code under the race detector")
	case err != nil:
		u.Skipf("it needs %s on the PATH", program)
	}
	return path
}

// browser is a headless Chromium, driven through WebDriver.
type browser struct {
	*user
	session string // its URL
}

func (u *user) newBrowser() *browser {
	chromium := u.need("chromium")
	driver := exec.Command(u.need("chromedriver"), "--port=0")
	driver.Env, driver.SysProcAttr = u.env, &syscall.SysProcAttr{Setpgid: true}
	printed, stdout := u.pipe()
	driver.Stdout = stdout
	u.start(driver)
	stdout.Close()
	u.Cleanup(func() { _ = syscall.Kill(-driver.Process.Pid, syscall.SIGKILL) })

	b := &browser{user: u}
	started := regexp.MustCompile(`successfully on port (\d+)`)
	for lines := bufio.NewScanner(printed); b.session == ""; {
		if !lines.Scan() {
			u.Fatal("chromedriver ended before it listened")
		}
		if port := started.FindStringSubmatch(lines.Text()); port != nil {
			b.session = "http://127.0.0.1:" + port[1] + "/session"
		}
	}
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--window-size=1280,1400", "--user-data-dir=" + u.TempDir(),
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // as root, it will not start otherwise
	}
	b.session += "/" + parsed[struct{ SessionID string }](b.post("", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions":      object{"binary": chromium, "args": flags},
		"goog:loggingPrefs":       object{"browser": "SEVERE"},
		"acceptInsecureCerts":     true, // it does not know the authority that a test makes
		"timeouts":                object{"script": patience.Milliseconds()},
		"unhandledPromptBehavior": "dismiss and notify", // so an alert fails the next command
	}}})).SessionID
	u.Cleanup(func() {
		if answer, err := web.Do(must(http.NewRequest(http.MethodDelete, b.session, nil))); err == nil {
			answer.Body.Close()
		}
	})
	return b
}

type object = map[string]any

// post gives a command's value as JSON.
func (b *browser) post(command string, parameters object) string {
	b.Helper()
	answer := must(web.Post(b.session+command, "application/json", bytes.NewReader(must(json.Marshal(parameters)))))
	defer answer.Body.Close()
	text := string(must(io.ReadAll(answer.Body)))
	if answer.StatusCode != http.StatusOK {
		b.Fatalf("%s %v: %.500s", command, parameters, text)
	}
	return string(parsed[struct{ Value json.RawMessage }](text).Value)
}

func (b *browser) open(url string) { b.Helper(); b.post("/url", object{"url": url}) }

// inNewTab runs steps in a tab that no other has opened, as when the address is typed.
func (b *browser) inNewTab(steps func()) {
	b.Helper()
	answer := must(web.Get(b.session + "/window"))
	defer answer.Body.Close()
	former := parsed[struct{ Value string }](string(must(io.ReadAll(answer.Body)))).Value
	b.post("/window", object{"handle": parsed[struct{ Handle string }](b.post("/window/new", object{"type": "tab"})).Handle})
	steps()
	b.post("/window", object{"handle": former})
}

func (b *browser) evaluate(expression string) string {
	b.Helper()
	return parsed[string](b.post("/execute/sync", object{"script": "return String(" + expression + ")", "args": []any{}}))
}

func (b *browser) expect(expression, want string) {
	b.Helper()
	if got := b.evaluate(expression); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// await checks a condition whenever the document changes.
func (b *browser) await(condition string, args ...any) {
	b.Helper()
	script := fmt.Sprintf(`return new Promise(resolve => {
		const end = answer => { observer.disconnect(); clearTimeout(timer); resolve(answer) };
		const check = () => (%s) && end(null), observer = new MutationObserver(check);
		const timer = setTimeout(() => end(document.body.innerText), %d);
		observer.observe(document, {subtree: true, childList: true, attributes: true, characterData: true});
		check();
	})`, condition, (patience / 3).Milliseconds())
	if shown := parsed[*string](b.post("/execute/sync", object{"script": script, "args": args})); shown != nil {
		b.Fatalf("gave up waiting for %s, with %q. The page shows:\n%s", condition, args, *shown)
	}
}

// see waits until some element that a selector matches shows a text.
func (b *browser) see(selector, text string) {
	b.Helper()
	b.await("[...document.querySelectorAll(arguments[0])].some(e => (e.innerText ?? '').includes(arguments[1]))", selector, text)
}

func (b *browser) element(selector string) (path string) {
	b.Helper()
	b.see(selector, "")
	for _, id := range parsed[map[string]string](b.post("/element", object{"using": "css selector", "value": selector})) {
		path = "/element/" + id
	}
	return path
}

func (b *browser) click(selector string) { b.Helper(); b.post(b.element(selector)+"/click", object{}) }

func (b *browser) typeIn(selector, keys string) {
	b.Helper()
	b.post(b.element(selector)+"/value", object{"text": keys})
}

// press sends keys to whatever has the focus.
func (b *browser) press(keys string) {
	b.Helper()
	var strokes []object
	for _, key := range keys {
		strokes = append(strokes, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.post("/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": strokes}}})
}

// expectCleanConsole fails on an exception, or on a breach of the page's policy. A request may be refused.
func (b *browser) expectCleanConsole() {
	b.Helper()
	for _, entry := range parsed[[]struct{ Source, Message string }](b.post("/se/log", object{"type": "browser"})) {
		if entry.Source != "network" || !strings.Contains(entry.Message, "/v1/") {
			b.Errorf("the console has: %s", entry.Message)
		}
	}
}
