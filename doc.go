// Package etw is the vocabulary shared by the packages that do the work:
// provider writes events, controller starts and stops sessions, and consumer
// reads traces.
package etw
