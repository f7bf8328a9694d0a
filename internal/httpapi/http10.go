package httpapi

import (
	"net"

	"github.com/valyala/fasthttp"
)

// streamUntilClose sends a streamed answer to a caller that speaks HTTP/1.0, as nginx does by
// default. That has no chunks, which fasthttp would send, so the answer ends with the connection.
func streamUntilClose(ctx *fasthttp.RequestCtx) {
	header := &ctx.Response.Header
	header.Del(fasthttp.HeaderTransferEncoding)
	header.SetConnectionClose()
	// The caller notices a failure by what is missing from the answer.
	if _, err := header.WriteTo(ctx.Conn()); err == nil {
		_ = ctx.Response.BodyWriteTo(ctx.Conn())
	}
	_ = ctx.Response.CloseBodyStream()
	ctx.HijackSetNoResponse(true)
	ctx.Hijack(func(net.Conn) {})
}
