// Package flow places tasks near their data, by a flow of least cost, as Quincy and Firmament do.
//
// [Place] turns tasks, workers and racks into a [Network], and [Network.Solve] finds the flow. Both start from their
// last answer if they are given one, and change nothing that they are given.
package flow
