// Package guard protects an MCP server, written on the official Go SDK, with
// access tokens from authz.
//
// [Guard.Protect] wraps the SDK's Streamable HTTP handler. It publishes the
// server's metadata (RFC 9728), and takes every other request through these steps:
//
//  1. Check the Origin, if there is one, and read the token from the Authorization header (RFC 6750).
//  2. Verify it offline with the issuer's cached keys (RFC 9068).
//  3. If it is bound to a key, check the request's proof of that key (RFC 9449).
//  4. Compare its scopes with those that the request needs.
//  5. Ask authz whether this message may go, under the current rules and contracts (AuthZEN 1.0).
//  6. Remove the token and the proof, and pass on the request with its caller.
//  7. Leave out of the answer's lists what the caller could not be granted, and report how a call ended.
//
// [Guard.Gateway] does the same in front of a server in another process.
//
// A handler learns who calls from [CallerOf]. It reaches an upstream API through
// [Caller.Client], which exchanges the caller's token for that API's own
// credential (RFC 8693), so the token is never passed through. Where that is the
// person's own account, [Guard.AskToConnect] has them connect it.
package guard
