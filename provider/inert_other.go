//go:build !linux

package provider

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/etw/etw"
)

type registration struct{}

func (*Provider) register()        {}
func (*Provider) unregister()      {}
func (*Provider) add(*declaration) {}

func (*declaration) emit(unsafe.Pointer, *etw.GUID, *etw.GUID) {}

func startPrivate(PrivateConfig) (func() error, error) {
	return nil, fmt.Errorf("private sessions need Linux: %w", errors.ErrUnsupported)
}
