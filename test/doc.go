// Package test holds the tests that run etw and traced programs as real processes.
package test
