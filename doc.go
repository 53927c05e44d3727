// Package glassbox is the Go client of a GlassBox server: record automated decisions, ask whether one may still be
// relied on, and verify a signed receipt offline.
//
// Describe a decision with [Decision] and send it with [Client.Record]. Reading evidence or calling an action returns a
// [Value]; put values inside a later action's input, and GlassBox learns where that input came from. That is what lets
// it replay the decision on corrected data.
//
// Before acting on a decision, call [Client.Check], and go on only if the status is [Clear]. [VerifyReceipt] needs no
// server. To write a tool, see package [github.com/glassbox/glassbox/tool].
package glassbox
