package kernel

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etw/etw"
)

// walks are kinds of event that get a stack.
type walks uint32

const (
	walkProfile walks = 1 << iota
	walkSwitch
	walkReady
	walkCallEnter
	walkCallExit
	walkDiskRead
	walkDiskWrite
	walkDiskFlush
	walkCreate
	walkClose
	walkRead
	walkWrite
	walkFlush
	walkDelete
	walkRename
	walkSetInfo
	walkDirEnum
	walkOpEnd
	walkHardFault
	walkSoftFault
	walkMajorFault
	walkAlloc
	walkFree
	walkSend
	walkReceive
	walkTask // Linux tells of these without a stack

	walkDisk = walkDiskRead | walkDiskWrite | walkDiskFlush
	walkFile = walkCreate | walkClose | walkRead | walkWrite | walkFlush | walkDelete | walkRename | walkSetInfo | walkDirEnum
)

// walkNames has the flag that each needs.
var walkNames = map[string]struct {
	walks
	flags
}{
	"Profile": {walkProfile, profile}, "CSwitch": {walkSwitch, cswitch}, "ReadyThread": {walkReady, dispatcher},
	"SyscallEnter": {walkCallEnter, sysCall}, "SyscallExit": {walkCallExit, sysCall},
	"DiskReadInit": {walkDiskRead, diskIO}, "DiskWriteInit": {walkDiskWrite, diskIO}, "DiskFlushInit": {walkDiskFlush, diskIO},
	"FileCreate": {walkCreate, fileIO}, "FileClose": {walkClose, fileIO}, "FileCleanup": {walkClose, fileIO},
	"FileRead": {walkRead, fileIO}, "FileWrite": {walkWrite, fileIO}, "FileFlush": {walkFlush, fileIO},
	"FileDelete": {walkDelete, fileIO}, "FileRename": {walkRename, fileIO}, "FileSetInformation": {walkSetInfo, fileIO},
	"FileDirEnum": {walkDirEnum, fileIO}, "FileOpEnd": {walkOpEnd, fileIO},
	"HardFault": {walkHardFault, hardFaults}, "PagefaultHard": {walkMajorFault, allFaults},
	"PagefaultTransition": {walkSoftFault, allFaults}, "PagefaultDemandZero": {walkSoftFault, allFaults},
	"PagefaultCopyOnWrite": {walkSoftFault, allFaults},
	"VirtualAlloc":         {walkAlloc, virtAlloc}, "VirtualFree": {walkFree, virtAlloc},
	"NetworkSend": {walkSend, networkTrace}, "NetworkRecv": {walkReceive, networkTrace},
	"ProcessCreate": {walkTask, procThread}, "ProcessDelete": {walkTask, procThread}, "ThreadCreate": {walkTask, procThread},
	"ThreadDelete": {walkTask, procThread}, "ImageLoad": {walkTask, loader}, "ImageUnload": {walkTask, loader},
}

// A request is a spec of the logger, understood.
type request struct {
	flags flags
	walks walks
	rate  int     // samples a second
	idle  []error // what was asked for and will not come
}

// The default is Windows', and the most is what the kernel's timer can do.
const defaultRate, maxRate = 1000, 100_000

func parseRequest(spec *etw.Spec) (r request, err error) {
	if r.flags, err = parseFlags(spec); err != nil {
		return r, err
	}
	if len(spec.IDs)+len(spec.Events) > 0 {
		return r, fmt.Errorf("%s chooses events by its flags and by where=, and not by id= or event=", Logger)
	}
	r.walks = walkProfile
	for key, value := range spec.Args {
		switch key {
		case stackwalkArg:
			err = r.parseWalks(value)
		case rateArg:
			if r.rate, _ = strconv.Atoi(value); r.rate < 1 || r.rate > maxRate {
				err = fmt.Errorf("the sample rate %s is not from 1 to %d a second", value, maxRate)
			}
		default:
			err = fmt.Errorf("%s has no argument %q; it has %s and %s", Logger, key, stackwalkArg, rateArg)
		}
		if err != nil {
			return r, err
		}
	}
	if spec.Stack {
		r.walks = ^walkTask
	}
	return r, nil
}

func (r *request) parseWalks(list string) error {
	r.walks = 0
	names := slices.Sorted(maps.Keys(walkNames))
	for _, word := range splitList(list) {
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, word) })
		switch {
		case strings.EqualFold(word, "none"):
		case strings.EqualFold(word, "all"):
			r.walks = ^walkTask
		case at < 0:
			return fmt.Errorf("%q is not an event with a stack on Linux; they are all, none, %s", word,
				strings.Join(slices.DeleteFunc(names, func(name string) bool { return walkNames[name].walks == walkTask }), ", "))
		case walkNames[names[at]].walks == walkTask:
			r.idle = append(r.idle, fmt.Errorf("left out the stacks of %s: Linux gives none", names[at]))
		case walkNames[names[at]].flags&r.flags == 0:
			r.idle = append(r.idle, fmt.Errorf("there are no %s events to give stacks to without the kernel flag %v", names[at], walkNames[names[at]].flags))
		default:
			r.walks |= walkNames[names[at]].walks
		}
	}
	return nil
}
