package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/harrier-sched/harrier/internal/certs"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/store"
)

const (
	// blockTimeout is for one block to cross, beyond any wait that was asked for. It allows for about 300 kbit/s.
	// It is also how long a stream may stall.
	blockTimeout = 30 * time.Second
	// finishRate is the slowest at which a blob is expected to be read through and copied to other centrals, in bytes a second.
	finishRate = 1 << 20
	// maxAppendsOut is how many appends a client has under way to one daemon. Small ones are quick, so many tasks share them.
	maxAppendsOut = 8
	// maxIdle spares a worker with many slots a TLS handshake for each small file.
	maxIdle = 64
)

// Client keeps connections to other daemons' stores.
type Client struct {
	token   string
	appends *http.Transport
	others  *http.Transport // reads may wait long, so they must not hold up appends
}

// NewClient dials nothing yet.
func NewClient(with link.Credentials) *Client {
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, network, addr)
		if err != nil || with.TLS == nil {
			return conn, err
		}
		_ = conn.SetDeadline(time.Now().Add(blockTimeout)) // a closed connection fails the handshake too
		secure, err := certs.Client(conn, with.TLS, addr)
		if err != nil {
			_ = conn.Close()
			return nil, err
		}
		return secure, conn.SetDeadline(time.Time{})
	}
	transport := func(most int) *http.Transport {
		return &http.Transport{DialContext: dial, DisableCompression: true, MaxConnsPerHost: most, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: 30 * time.Second}
	}
	return &Client{token: with.Token, appends: transport(maxAppendsOut), others: transport(0)}
}

// Close hangs up the connections that are not in use.
func (c *Client) Close() {
	c.appends.CloseIdleConnections()
	c.others.CloseIdleConnections()
}

// At is the store of the daemon at an address. If that cannot be reached, a call fails with [job.Unavailable].
func (c *Client) At(addr string, route Route) store.Peer { return peer{c, addr, route} }

type peer struct {
	client *Client
	addr   string
	route  Route
}

func (p peer) Append(ctx context.Context, name store.Name, offset int64, data []byte) (store.Info, error) {
	_, info, err := p.call(ctx, http.MethodPost, fmt.Sprintf("%s?offset=%d", name, offset), data, 0)
	return info, err
}

func (p peer) Finish(ctx context.Context, name store.Name, want store.Info) (store.Info, error) {
	_, info, err := p.call(ctx, http.MethodPut, fmt.Sprintf("%s?size=%d&ref=%s", name, want.Size, want.Ref), nil, time.Duration(want.Size/finishRate)*time.Second)
	return info, err
}

func (p peer) Read(ctx context.Context, name store.Name, offset int64, wait time.Duration) ([]byte, store.Info, error) {
	return p.call(ctx, http.MethodGet, fmt.Sprintf("%s?offset=%d&wait=%d", name, offset, wait.Milliseconds()), nil, wait)
}

func (p peer) Growing(ctx context.Context, holder string) ([]store.Entry, error) {
	return list[store.Entry](ctx, p, url.PathEscape(holder)+"?growing")
}

func (p peer) List(ctx context.Context, holder, prefix string) ([]store.Entry, error) {
	return list[store.Entry](ctx, p, url.PathEscape(holder)+"?prefix="+url.QueryEscape(prefix))
}

func (p peer) Holders(ctx context.Context) ([]string, error) { return list[string](ctx, p, "") }

func list[T any](ctx context.Context, p peer, path string) (items []T, err error) {
	body, _, err := p.call(ctx, http.MethodGet, path, nil, 0)
	if err == nil {
		err = json.Unmarshal(body, &items)
	}
	return items, err
}

func (p peer) request(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.addr+string(p.route)+path, body)
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+p.client.token)
		request.Header["Idempotency-Key"] = nil // so that it is sent again if the daemon has just closed an idle connection
	}
	return request, err
}

func (p peer) silent(cause error) error {
	return job.Errorf(job.Unavailable, "the store at %s does not answer: %v", p.addr, cause)
}

func (p peer) call(ctx context.Context, method, path string, data []byte, extra time.Duration) (body []byte, info store.Info, err error) {
	limited, cancel := context.WithTimeout(ctx, blockTimeout+extra)
	defer cancel()
	request, err := p.request(limited, method, path, bytes.NewReader(data))
	if err != nil {
		return nil, info, err
	}
	transport := p.client.others
	if method == http.MethodPost {
		transport = p.client.appends
	}
	response, err := transport.RoundTrip(request)
	if err == nil {
		body, err = readAll(response)
	}
	switch {
	case ctx.Err() != nil:
		return nil, info, ctx.Err()
	case err != nil:
		return nil, info, p.silent(err)
	case response.StatusCode != http.StatusOK:
		return nil, info, p.refusal(response.StatusCode, body)
	}
	err = json.Unmarshal([]byte(cmp.Or(response.Header.Get(infoHeader), "{}")), &info)
	return body, info, err
}

func readAll(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, min(max(0, response.ContentLength), store.BlockSize)+bytes.MinRead))
	_, err := io.Copy(body, response.Body)
	return body.Bytes(), err
}

func (p peer) refusal(status int, body []byte) error {
	var answer struct{ Error job.Error }
	if json.Unmarshal(body, &answer) != nil || answer.Error.Message == "" {
		return job.Errorf(job.Unavailable, "the store at %s answered with HTTP status %d", p.addr, status)
	}
	return &answer.Error
}
