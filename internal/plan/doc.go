// Package plan places tasks on unequal machines, by time, cost and reliability.
//
// [Solve] is the one entry point. It is pure: the same name, problem, steps and seed give the same plan, it changes
// nothing that it is given, and calls share nothing, so the caller may run it on any goroutine.
//
// The list heuristics build one plan. The searches start from min-min's, and share one evaluator (schedule.go, walk.go)
// and one loop (search.go). docs/planners.md compares them and says where each departs from its paper.
package plan
