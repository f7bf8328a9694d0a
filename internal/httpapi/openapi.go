package httpapi

import (
	_ "embed"

	"github.com/valyala/fasthttp"
)

// openAPI is edited by hand. The tests hold it against the routes, the fields and real answers.
//
//go:embed openapi.json
var openAPI []byte

func serveOpenAPI(ctx *fasthttp.RequestCtx) error {
	setContentType(ctx, "application/json")
	ctx.SetBody(openAPI)
	return nil
}
