// Package installed is the store of installed manifests.
//
// A data directory has a folder named manifests, and in it GUID.man for each provider:
// a manifest of its own, as [manifest.Definition.Text] writes it. There is no index to
// fall out of step, and a file is replaced in one rename, so readers need no lock.
package installed

import (
	"errors"
	"fmt"
	"html"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/etw/etw"
	"github.com/etw/etw/internal/schema"
	"github.com/etw/etw/internal/schema/manifest"
)

// DirVariable names the only data directory to use, in place of the user's and the machine's.
const DirVariable = "ETW_DATA_DIR"

const (
	machineDir = "/var/lib/etw"
	extension  = ".man"
)

// folders returns where to look. This user installs into the first, which wins.
func folders() []string {
	var dirs []string
	home, homeless := os.UserHomeDir()
	switch chosen := os.Getenv(DirVariable); {
	case chosen != "":
		dirs = []string{chosen}
	case runtime.GOOS == "windows":
		dirs = []string{filepath.Join(home, "AppData", "Local", "etw")}
	case os.Geteuid() == 0 || homeless != nil:
		dirs = []string{machineDir}
	default:
		dirs = []string{filepath.Join(home, ".local", "share", "etw"), machineDir}
	}
	for i, dir := range dirs {
		dirs[i] = filepath.Join(dir, "manifests")
	}
	return dirs
}

// An Entry is an installed provider whose manifest has not been read.
type Entry struct {
	Name    string
	GUID    etw.GUID
	Path    string
	Classic bool // its records have the GUIDs of its classes, and not its own
}

// List returns the installed providers by name. It reads only the start of each file.
func List() (entries []Entry) {
	seen := map[etw.GUID]bool{}
	for _, folder := range folders() {
		files, _ := os.ReadDir(folder) // nothing may ever have been installed
		for _, file := range files {
			guid, err := etw.ParseGUID(strings.TrimSuffix(file.Name(), extension))
			if err != nil || seen[guid] {
				continue
			}
			if entry, ok := entryIn(folder, guid); ok {
				entries, seen[guid] = append(entries, entry), true
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return entries
}

// Find returns the provider with a GUID.
func Find(guid etw.GUID) (Entry, bool) {
	for _, folder := range folders() {
		if entry, ok := entryIn(folder, guid); ok {
			return entry, true
		}
	}
	return Entry{}, false
}

// Named returns the provider with a name, in any case.
func Named(name string) (Entry, bool) {
	for _, entry := range List() {
		if strings.EqualFold(entry.Name, name) {
			return entry, true
		}
	}
	return Entry{}, false
}

var providerTag = regexp.MustCompile(`<provider name="([^"]*)" guid="[^"]*"( source="Wbem")?`)

func entryIn(folder string, guid etw.GUID) (Entry, bool) {
	entry := Entry{Name: guid.String(), GUID: guid, Path: filepath.Join(folder, guid.String()+extension)}
	start, err := readFile(entry.Path, 4<<10)
	if tag := providerTag.FindSubmatch(start); tag != nil {
		entry.Name, entry.Classic = html.UnescapeString(string(tag[1])), tag[2] != nil
	}
	return entry, err == nil
}

func readFile(path string, most int64) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, most))
}

// Load reads the provider's manifest.
func (e Entry) Load() (*manifest.Definition, error) {
	data, err := readFile(e.Path, schema.MaxFileSize+1)
	if err != nil {
		return nil, err
	}
	definitions, err := manifest.Read(data)
	if err == nil && (len(definitions) != 1 || definitions[0].GUID != e.GUID) {
		err = errors.New("it is not of that provider alone")
	}
	if err != nil {
		return nil, fmt.Errorf("the installed manifest %s is damaged: %w; install it again", e.Path, err)
	}
	return definitions[0], nil
}

// Install adds a provider, or replaces the one with its GUID.
func Install(d *manifest.Definition) (Entry, error) {
	folder := folders()[0]
	if err := write(folder, d.GUID.String()+extension, d.Text()); err != nil {
		return Entry{}, fmt.Errorf("cannot install %s: %w; set %s to a folder of your own", d.Name, err, DirVariable)
	}
	entry, _ := entryIn(folder, d.GUID)
	return entry, nil
}

// write leaves the file readable by all, whatever the umask, as root installs for everyone.
func write(folder, name, text string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if filepath.Dir(folder) == machineDir {
		_, _ = os.Chmod(machineDir, 0o755), os.Chmod(folder, 0o755)
	}
	file, err := os.CreateTemp(folder, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(folder, name))
}

// Uninstall removes the provider.
func (e Entry) Uninstall() error {
	err := os.Remove(e.Path)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%s was installed by another user, who can remove it: %w", e.Name, err)
	}
	return err
}
