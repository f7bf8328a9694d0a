package page

import (
	"embed"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reply"
)

//go:embed files
var files embed.FS

const prefix = "/page/"

// policy lets the page load only its own files, and makes the browser refuse to parse a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not come from package mime, whose answers depend on the host.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Owns reports whether a path is the page's. Those hold nothing of the cluster, and need no token.
func Owns(urlPath string) bool { return urlPath == "/" || strings.HasPrefix(urlPath, prefix) }

// Serve answers a request for a path that the page owns.
func Serve(ctx *fasthttp.RequestCtx) error {
	if err := reply.OnlyGet(ctx); err != nil {
		return err
	}
	name, isPart := strings.CutPrefix(string(ctx.Path()), prefix)
	if !isPart {
		name = "index.html"
	}
	content, err := files.ReadFile("files/" + name)
	if err != nil {
		return job.Errorf(job.NotFound, "the web page has no file %.100q; the page is at /", name)
	}
	header := &ctx.Response.Header
	header.SetContentType(contentTypes[path.Ext(name)])
	header.Set(fasthttp.HeaderContentSecurityPolicy, policy)
	header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	header.Set(fasthttp.HeaderReferrerPolicy, "no-referrer")
	header.Set(fasthttp.HeaderCacheControl, "no-cache") // so that an upgrade never mixes old files with new
	ctx.SetBody(content)
	return nil
}
