// Package httpapi translates the HTTP API into calls of a client. It holds no state of its own:
// the client finds a job's owner, and the server in front of it has already checked the token.
package httpapi
