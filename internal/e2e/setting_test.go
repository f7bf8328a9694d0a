package e2e

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
)

const defaultAddr = "127.0.0.1:7420"

// setting moves the hosts, ports and folders that a page names to loopback and a scratch folder.
type setting struct {
	root  string
	addrs map[string]string
}

func newSetting(root string) *setting { return &setting{root, map[string]string{}} }

var (
	pageAddr   = regexp.MustCompile(`\b(?:localhost|127\.0\.0\.1|10\.0\.0\.\d+)(:[1-9]\d*)?`)
	pageFolder = regexp.MustCompile(`([\s='"])(/(?:backup|data|etc|opt|srv|tmp|usr/local|var)\b)`)
	anyHost    = regexp.MustCompile(`https?://([\w.-]+)|\b(\d+\.\d+\.\d+\.\d+)\b`)
	// firstHost is where the pages put their first scheduler.
	firstHost = strings.NewReplacer("10.0.0.5", "127.0.0.1", "localhost", "127.0.0.1")
)

func (s *setting) localize(text string) string {
	text = pageFolder.ReplaceAllString(text, "${1}"+s.root+"$2")
	return pageAddr.ReplaceAllStringFunc(text, func(addr string) string {
		if addr = firstHost.Replace(addr); !strings.Contains(addr, ":") {
			return "127.0.0.1"
		}
		if s.addrs[addr] == "" {
			s.addrs[addr] = freePair()
		}
		return s.addrs[addr]
	})
}

// foreignHost is a host, other than this one, that localized commands name.
func foreignHost(commands string) string {
	for _, match := range anyHost.FindAllStringSubmatch(commands, -1) {
		if host := match[1] + match[2]; host != "127.0.0.1" && !strings.HasSuffix(host, ".invalid") {
			return host
		}
	}
	return ""
}

var pairsTried atomic.Int64

// freePair is an address whose port and the next, for gossip, are free. They lie below those that
// the kernel gives out for port 0, so no other test takes them meanwhile.
func freePair() string {
	free := func(port int) bool {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && listener.Close() == nil
	}
	for range 1000 {
		if port := 12000 + 2*((os.Getpid()*100+int(pairsTried.Add(1)))%10000); free(port) && free(port+1) {
			return fmt.Sprint("127.0.0.1:", port)
		}
	}
	panic("no two ports in a row are free")
}
