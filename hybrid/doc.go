// Package hybrid has the algorithms that let short and long jobs share a cluster, after Hawk
// (Delgado et al., ATC 2015) and Eagle (Delgado et al., SoCC 2016).
//
// From the papers come [LeastLoaded] placement, the [Stealable] run of reservations and
// [LeastRemaining] work first with its bound. Harrier departs from them in the rest: a job may
// be [Unproven] until it has run, an [Estimate] corrects itself, a [Profile] of recent work sets
// the cutoff, the reserve is [Spread] over workers in slots instead of being a set of machines,
// and long jobs are served by [Due] time instead of in order of arrival.
//
// The package is pure: time is passed in.
package hybrid
