// Package bpf assembles and loads the few instructions that the kernel source needs.
package bpf
